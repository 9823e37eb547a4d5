import gzip
import zlib

import brotli
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from crawld.model.tasks import FetchError
from crawld.parse import decompression

PACKERS = [
    ("gzip", gzip.compress),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstandard.compress),
]


def decode(*args):
    return b"".join(decompression.decode(*args))


def reason(data, name, limit=None):
    with pytest.raises(FetchError) as error:
        decode(data, [name], limit)
    return error.value.fault.reason


@given(st.binary(min_size=1, max_size=300), st.sampled_from([1, 2000]), st.sampled_from(PACKERS), st.floats(0, 1))
def test_a_stream_decodes_whole_or_not_at_all(piece, times, packer, share):
    name, pack = packer
    compressed = pack(piece * times)
    assert decode(compressed, [name], None) == piece * times
    footer = 8 if name == "gzip" else 4 if pack is zlib.compress else 0  # it holds no data
    assert decode(compressed[: len(compressed) - int(share * footer)], [name], None) == piece * times
    assert reason(compressed[: 1 + int(share * (len(compressed) - footer - 2))], name) in ("truncated", "bad_answer")


@pytest.mark.parametrize(("name", "pack"), PACKERS)
def test_a_bomb_is_decoded_in_small_steps_up_to_the_limit(name, pack):
    compressed, sizes = pack(bytes(100_000_000)), []
    with pytest.raises(FetchError, match="when decoded"):
        sizes.extend(map(len, decompression.chunks(compressed, name, 10_000_000)))
    assert sum(sizes) == 10_000_000 and max(sizes) <= 5_000_000


def test_members_junk_stacks_and_false_labels():
    assert decode(gzip.compress(b"a") + gzip.compress(b"b") + b"\njunk", ["gzip"], None) == b"ab"
    assert decode(zstandard.compress(b"a") + zstandard.compress(b"b"), ["zstd"], None) == b"ab"
    assert decode(brotli.compress(gzip.compress(b"a")), decompression.encodings("GZIP, br"), None) == b"a"
    assert decode(b"<p>plain", decompression.encodings("gzip, utf-8"), None) == b"<p>plain"
