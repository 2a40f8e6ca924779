"""Runs a command of this host under Debian's own kernel, which has netem, in QEMU with no network.

The kernel's package is downloaded and unpacked into a cache folder, never installed. The guest sees this
host's files, read-only.
"""

import lzma
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from pytest_mqtls.system.processes import child, program

_MODULES = "virtio_pci 9pnet_virtio 9p overlay veth ifb sch_netem sch_prio sch_ingress cls_u32 act_mirred"
_MACHINE = "-accel tcg -cpu max -m 768 -nodefaults -nic none -display none -no-reboot"
_INIT = """#!/busybox sh
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
for module in /*.ko; do /busybox insmod $module; done
/busybox mkdir /host
/busybox mount -t 9p -o ro,trans=virtio,version=9p2000.L,cache=loose,msize=524288 host /host
/busybox mount -t proc none /host/proc
/busybox mount -t sysfs none /host/sys
/busybox mount -t devtmpfs none /host/dev
/busybox mount -t tmpfs none /host/run
# An overlay, not an empty folder: the checkout may be in /tmp.
/busybox mkdir /writes
/busybox mount -t tmpfs none /writes
/busybox mkdir -m 1777 /writes/tmp /writes/work
/busybox mount -t overlay -o lowerdir=/host/tmp,upperdir=/writes/tmp,workdir=/writes/work none /host/tmp
/busybox chroot /host /bin/sh -c {command}
echo "guest exit status $?"
/busybox poweroff -f
"""


def run(argv, *, cwd, cache, timeout_s):
    """Returns the exit status and all that was printed. Writes to /tmp and /run stay in the guest."""
    kernel = _kernel(Path(cache))
    settings = "TMPDIR=/run HOME=/run PYTHONDONTWRITEBYTECODE=1"
    command = f"cd {shlex.quote(str(cwd))} && {settings} {shlex.join(map(str, argv))}"
    with tempfile.TemporaryDirectory() as scratch:
        root, archive, console = Path(scratch, "root"), Path(scratch, "initramfs"), Path(scratch, "console")
        shutil.copytree(kernel, root, ignore=shutil.ignore_patterns("vmlinuz"))
        busybox = shutil.copy(program("busybox", "busybox-static"), root)
        (root / "init").write_text(_INIT.format(command=shlex.quote(command)))
        (root / "init").chmod(0o755)
        names = "\n".join(path.name for path in root.iterdir()).encode()
        packed = subprocess.run(
            [busybox, "cpio", "-o", "-H", "newc"], input=names, cwd=root, capture_output=True, check=True
        )
        archive.write_bytes(packed.stdout)
        qemu = [
            program("qemu-system-x86_64", "qemu-system-x86"),
            *_MACHINE.split(),
            *("-serial", f"file:{console}", "-kernel", kernel / "vmlinuz", "-initrd", archive),
            *("-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"),
            *("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
        ]
        with child(qemu) as guest:
            try:
                guest.wait(timeout_s)
            except subprocess.TimeoutExpired:
                raise AssertionError(
                    f"the guest still runs:\n{console.read_text(errors='replace')}"
                ) from None
        output = console.read_text(errors="replace")
    status = re.search(r"guest exit status (\d+)", output)
    assert status, output
    return int(status[1]), output


def _kernel(cache):
    """A folder with vmlinuz and the modules, numbered in the order in which they load."""
    cache.mkdir(parents=True, exist_ok=True)
    kept = cache / "debian-kernel"
    with FileLock(cache / "debian-kernel.lock"):
        if kept.exists():
            return kept
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            unpacked, new = Path(scratch, "package"), Path(scratch, "new")
            depends = subprocess.check_output(["apt-cache", "depends", "linux-image-amd64"], text=True)
            package = re.findall(r"Depends: (linux-image-\S+)", depends)[0]
            subprocess.run(["apt-get", "download", package], cwd=scratch, check=True, capture_output=True)
            subprocess.run(["dpkg-deb", "-x", next(Path(scratch).glob("*.deb")), unpacked], check=True)
            new.mkdir()
            shutil.move(next(unpacked.glob("boot/vmlinuz-*")), new / "vmlinuz")
            files = {path.name.partition(".")[0].replace("-", "_"): path for path in unpacked.rglob("*.ko*")}
            order = {}
            for name in _MODULES.split():
                _after_its_needs(name, files, order)
            for number, (name, content) in enumerate(order.items()):
                (new / f"{number:02}-{name}.ko").write_bytes(content)
            new.rename(kept)
    return kept


def _after_its_needs(name, files, order):
    if name in order or name not in files:  # the latter is built in
        return
    content = files[name].read_bytes()
    if files[name].suffix == ".xz":
        content = lzma.decompress(content)
    for needed in filter(None, re.findall(rb"\0depends=([\w,-]*)\0", content)[0].decode().split(",")):
        _after_its_needs(needed.replace("-", "_"), files, order)
    order[name] = content
