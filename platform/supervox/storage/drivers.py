"""Opening an fsspec file system with settings that suit many small requests."""

from typing import Any

import fsspec

from supervox.storage.faults import StorageError

_PACKAGES = {"s3": "supervox[s3]", "s3a": "supervox[s3]", "gs": "supervox[gcs]", "gcs": "supervox[gcs]"}


def file_system(url: str, options: dict[str, Any], name: object) -> tuple[fsspec.AbstractFileSystem, str]:
    """A URL's driver and path. Options apply to every protocol, except those in a table named after one."""
    protocol = url.partition("://")[0]
    if "::" not in protocol:  # a chain, such as simplecache::s3, takes its options as fsspec has them
        common = {key: value for key, value in options.items() if key not in fsspec.available_protocols()}
        options = _with_defaults(protocol, common | options.get(protocol, {}))
    try:
        system, path = fsspec.url_to_fs(url, **options)
    except ImportError as error:
        remedy = f"Install {_PACKAGES[protocol]}" if protocol in _PACKAGES else str(error)
        raise StorageError(f"Cannot open {name}: its driver is not installed. {remedy}") from None
    except ValueError as error:
        if "Protocol not known" in str(error):
            raise StorageError(f"Cannot open {name}: no kind of storage is called {protocol}") from None
        raise
    if protocol in ("s3", "s3a"):
        system.retries = 1  # `faults` does the retrying
    return system, path


def _with_defaults(protocol: str, options: dict[str, Any]) -> dict[str, Any]:
    given: dict[str, Any] = fsspec.config.conf.get(protocol, {}) | options
    defaults: dict[str, Any] = {"use_listings_cache": False} if protocol in _PACKAGES else {}
    if protocol in ("s3", "s3a"):
        config = {
            "retries": {"total_max_attempts": 1},
            "max_pool_connections": 64,
            "read_timeout": 60,
            # What is read is checked by its digest anyway, and these cost processor time on every request.
            "response_checksum_validation": "when_required",
            "parameter_validation": False,
        }
        # With concurrency, s3fs asks for each file's size before reading it.
        defaults |= {"max_concurrency": 1, "config_kwargs": config}
    elif protocol in ("http", "https"):
        import aiohttp

        # The default ends any download after five minutes, and waits as long for a silent server.
        defaults = {"client_kwargs": {"timeout": aiohttp.ClientTimeout(total=None, sock_connect=5, sock_read=60)}}
    merged = {key: value | given.get(key, {}) for key, value in defaults.items() if isinstance(value, dict)}
    return defaults | given | merged
