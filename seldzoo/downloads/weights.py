"""Other people's weights that a plugin needs, fetched only when the user asks."""

from pathlib import Path

import platformdirs

from seldzoo.core.errors import UserError
from seldzoo.io.files import file_digest

GOOGLE = "https://storage.googleapis.com"
YAMNET = "mediapipe-models/audio_classifier/yamnet/float32/1/yamnet.tflite"
YAMNET_BYTES = 4_126_810


def yamnet_file() -> Path:
    return platformdirs.user_data_path("seldzoo") / "yamnet.tflite"


def download_yamnet(folder: Path | None, server: str = GOOGLE, overwrite: bool = False) -> Path:
    from seldzoo.downloads.fetching import fetch

    path = folder / "yamnet.tflite" if folder else yamnet_file()
    print("Licence: Apache-2.0, by Google.", flush=True)
    fetched = fetch(f"{server.rstrip('/')}/{YAMNET}", path.with_name(".yamnet.tflite"))
    try:
        # Google publishes no checksum.
        if fetched.stat().st_size != YAMNET_BYTES:
            raise UserError(f"{server}: what it gave is not YAMNet. Run the command again.")
        if path.exists() and not overwrite and file_digest(path) != file_digest(fetched):
            raise UserError(f"{path}: it differs from the download. Move it, or add --overwrite.")
        return fetched.replace(path)
    finally:
        fetched.unlink(missing_ok=True)
