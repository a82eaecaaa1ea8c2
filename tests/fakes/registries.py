"""Packages on a `Website`, in the shape that each package manager expects."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile


def _tarball(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def wheel(name, files=None):
    """Pages under `/pypi/simple/`."""
    info, file = f"{name}-1.0.dist-info", f"{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in ({"__init__.py": b""} | (files or {})).items():
            archive.writestr(f"{name}/{path}", data)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in [*archive.namelist(), f"{info}/RECORD"]))
    index = f'<!DOCTYPE html><a href="/pypi/files/{file}">{file}</a>'
    return {f"/pypi/simple/{name}/": index.encode(), f"/pypi/files/{file}": packed.getvalue()}


def npm_package(name, url, files=None):
    """Pages under `/npm/`."""
    manifest, path = {"name": name, "version": "1.0.0"}, f"/npm/{name}/-/{name}-1.0.0.tgz"
    files = {"package.json": json.dumps(manifest).encode()} | (files or {})
    packed = _tarball({f"package/{file}": data for file, data in files.items()})
    dist = {"tarball": url + path, "integrity": f"sha512-{base64.b64encode(hashlib.sha512(packed).digest()).decode()}"}
    about = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest | {"dist": dist}}}
    about["time"] = {"1.0.0": "2020-01-01T00:00:00.000Z"}
    return {f"/npm/{name}": json.dumps(about).encode(), path: packed}


def parent_pom(name):
    """Pages under `/maven/`. Maven fetches a parent without needing a plugin."""
    names = f"<groupId>test</groupId><artifactId>{name}</artifactId><version>1</version>"
    pom = f"<project><modelVersion>4.0.0</modelVersion>{names}<packaging>pom</packaging></project>".encode()
    path = f"/maven/test/{name}/1/{name}-1.pom"
    return {path: pom, f"{path}.sha1": hashlib.sha1(pom).hexdigest().encode()}


def crate(name, url):
    """Pages under `/cargo/index/`."""
    manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'.encode()
    packed = _tarball({f"{name}-1.0.0/Cargo.toml": manifest, f"{name}-1.0.0/src/lib.rs": b""})
    entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(packed).hexdigest()}
    return {
        "/cargo/index/config.json": json.dumps({"dl": f"{url}/cargo/crates", "auth-required": True}).encode(),
        f"/cargo/index/{name[:2]}/{name[2:4]}/{name}": json.dumps(entry).encode(),
        f"/cargo/crates/{name}/1.0.0/download": packed,
    }
