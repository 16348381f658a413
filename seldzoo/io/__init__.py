"""Files: audio, folders of recordings, safe writes and the cache."""
