"""Show what the cache holds, or clear it."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="remove all that no running job uses")


def run(arguments: Namespace) -> None:
    from seldzoo.io import cache

    limit = cache.limit_bytes()
    if arguments.clear and cache.trim(0):
        print("Kept what running jobs use.")
    entries = cache.entries()
    print(cache.folder())
    for kind in cache.KINDS:
        if sizes := [each.size for each in entries if each.path.parent.name == kind]:
            print(f"  {kind:<10}{sum(sizes) / 1e6:>10.1f} MB in {len(sizes)} entries")
    total = sum(each.size for each in entries)
    print(f"{total / 1e9:.2f} GB of at most {limit / 1e9:g} GB, which SELDZOO_CACHE_GB sets.")
