"""The classifier alone: nothing here opens a socket."""

import pytest

from crawld.rules import addresses

KINDS = {
    "public": ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"],
    "private": [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "::"),
        *("fc00::1", "ff02::1", "::ffff:100.64.0.1", "64:ff9b::a00:1", "2002:7f00:1::", "::10.0.0.1", "192.0.0.8"),
    ],
    "link-local": ["169.254.169.254", "fe80::1%eth0", "::ffff:169.254.1.1", "64:ff9b::a9fe:a9fe", "fd00:ec2::254"],
}


@pytest.mark.parametrize(("address", "kind"), [(a, kind) for kind, listed in KINDS.items() for a in listed])
def test_classes(address, kind):
    assert addresses.classify(address) == kind


@pytest.mark.parametrize(
    ("policy", "is_seed_host", "permitted"),
    [
        ("seeds", True, ["8.8.8.8", "10.0.0.1", "192.168.0.1"]),
        ("seeds", False, ["8.8.8.8"]),
        ("never", True, ["8.8.8.8"]),
        ("always", False, ["8.8.8.8", "10.0.0.1", "192.168.0.1", "169.254.0.1"]),
        (("10.0.0.0/8",), True, ["8.8.8.8", "10.0.0.1"]),
        (("wiki.test",), False, ["8.8.8.8", "10.0.0.1", "192.168.0.1"]),
    ],
)
def test_policies(policy, is_seed_host, permitted):
    access = addresses.access_for(policy, "wiki.test", is_seed_host=is_seed_host)
    candidates = ["8.8.8.8", "10.0.0.1", "192.168.0.1", "169.254.0.1"]
    assert [address for address in candidates if addresses.permits(access, address)] == permitted
