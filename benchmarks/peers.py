"""The peers that are libraries, as commands: `python peers.py NAME PATH…`."""

import sys
from pathlib import Path


def objectstore_add(container: str, source: str) -> None:
    from disk_objectstore import Container
    from disk_objectstore.utils import LazyOpener

    store = Container(container)
    store.init_container()
    if Path(source).is_dir():
        files = [LazyOpener(path.absolute()) for path in sorted(Path(source).rglob("*.json"))]
        store.add_streamed_objects_to_pack(files, compress=True, open_streams=True)
    else:
        with open(source, "rb") as file:
            store.add_streamed_object(file)


def objectstore_check(container: str) -> None:
    from disk_objectstore import Container

    if not Container(container).validate().is_valid():
        raise SystemExit("The container is damaged.")


def model_signing_hash(source: str) -> None:
    from model_signing import hashing

    hashing.hash(source)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
