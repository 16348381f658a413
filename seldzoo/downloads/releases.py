"""Where each public dataset is published, and under what terms."""

from dataclasses import dataclass

NON_COMMERCIAL = "Tampere University's licence for experimental, non-commercial use"


@dataclass(frozen=True)
class Archive:
    """A zip file in a Zenodo record, by its parts in order, each with its md5 or ""."""

    record: int
    parts: tuple[tuple[str, str], ...]

    @property
    def name(self) -> str:
        return self.parts[-1][0]


@dataclass(frozen=True)
class Release:
    """A dataset's archives, or else the Zenodo record that lists them."""

    licence: str
    archives: tuple[Archive, ...] = ()
    listed_in: int | None = None


def _archives(record: int, **checksums: str) -> tuple[Archive, ...]:
    """From each archive's stem to the md5s of its parts: `.z01`, `.z02` and so on, then `.zip`."""
    archives = []
    for stem, text in checksums.items():
        sums = text.split() or [""]
        names = [f"{stem}.z{number:02}" for number in range(1, len(sums))] + [f"{stem}.zip"]
        archives.append(Archive(record, tuple(zip(names, sums, strict=True))))
    return tuple(archives)


def _tut(record: int, splits: tuple[int, ...]) -> Release:
    stems = (f"ov{overlap}_split{split}" for split in splits for overlap in (1, 2, 3))
    return Release(NON_COMMERCIAL, _archives(record, **dict.fromkeys(stems, "")))


RELEASES = {
    "tut2018-ansyn": _tut(1237703, (1, 2, 3)),
    "tut2018-mansyn": Release(NON_COMMERCIAL, listed_in=2636586),
    "tut2018-real": _tut(1237793, (1, 8, 9)),
    "tut2018-mreal": Release(NON_COMMERCIAL, listed_in=2636594),
    "tau2019": Release(
        NON_COMMERCIAL,
        _archives(
            2599196,
            metadata_dev="c2e5c8b0ab430dfd76c497325171245d",
            foa_dev="bd5b18a47a3ed96e80069baa6b221a5a 5194ebf43ae095190ed78691ec9889b1 "
            "2154ad0d9e1e45bfc933b39591b49206",
            mic_dev="3234cf0bfa7b71465ae1d67c833f7c12 6426da74fecb351dd5add56716499e40",
        )
        + _archives(
            3377088,
            metadata_eval="a0ec7640284ade0744dfe299f7ba107b",
            foa_eval="4a8ca8bfb69d7c154a56a672e3b635d5",
            mic_eval="0ec2f743a61213480dae7d0b2f2e6c9d",
        ),
    ),
    "tau2020": Release(
        "CC BY-NC 4.0",
        _archives(
            4064792,
            metadata_dev="979f5551e987ed247404b80a2f1c3db1",
            foa_dev="86acab46854a57f5ba3e5b80a19c01b5 363c8c159be003271c05a71a57b2ced4 "
            "6aad48e7346884b3929245e7553fd97d",
            mic_dev="3a2b0986d2a302498cd874d584d17689 92f715cb74406d5556bce0fdf27f54e4 "
            "9174daca52f393425120308ab5c14477",
            metadata_eval="f3584166d9a63b43c1e301b6fb722293",
            foa_eval="24c6ce2441df242d4e3b61e9bb27d0d7",
            mic_eval="bca79b5f71b46e4cb191c54a611348a4",
        ),
    ),
    "tau2021": Release(
        "CC BY-NC 4.0",
        _archives(
            5476980,
            metadata_dev="cd8cd8b4dc9a3e3df91ac55c1ccf73b7",
            foa_dev="270a94dc5cd183ea6532c5a3f6e9036c 80648b5f64b1b4a824084560f1334f54",
            mic_dev="536a5ba37b0c39f54044932b75acb774 a5131297547431160b732a3481626c2d",
            metadata_eval="11c021253c8b55fd74083bd0a35c2ee4",
            foa_eval="591f8d2b500a671ae34822b4ff1e0889",
            mic_eval="3248aef229ab4e0e0603d7c2269f4f97",
        ),
    ),
    "starss22": Release(
        "MIT",
        _archives(
            6387880,
            metadata_dev="b460e17e0848c49f03f238afb89fa87e",
            foa_dev="165dd033b262dc11a8853635c1def59b",
            mic_dev="46b55d0be507afa986cd29120e42b188",
        ),
    ),
    "starss23": Release("MIT", _archives(7880637, metadata_dev="", foa_dev="", mic_dev="")),
    "stereo2025": Release("MIT", _archives(15559774, metadata_dev="", stereo_dev="")),
    "synthetic2022": Release("stated in its record", listed_in=6406873),
    "synthetic2024": Release("stated in its record", listed_in=10932241),
}
