"""A real lx106 ELF, with functions at the addresses that the emulated chip's crash dump names."""

import subprocess

SOURCE = """\
__attribute__((section(".inner"))) int read_sensor(volatile int *port) {
    return port[0] + port[1] * port[2] + port[3] * port[4] + port[5];
}
__attribute__((section(".outer"))) int loop(void) {
    return read_sensor(0) + read_sensor(0);
}
"""


def build_elf(folder):
    (folder / "sketch.c").write_text(SOURCE)
    places = "-Wl,--section-start=.inner=0x40201010,--section-start=.outer=0x40201a20,-e,loop"
    argv = ["xtensa-lx106-elf-gcc", "-g", "-nostdlib", places, "sketch.c", "-o", "sketch.elf"]
    subprocess.run(argv, cwd=folder, check=True)
    return folder / "sketch.elf"
