# The emulator's other tests know only our own idea of the SDK. These run what PlatformIO really builds.
name: Real images

on:
  push:
    branches: [main]
  pull_request:

permissions: {}

concurrency:
  group: images-${{ github.ref }}
  cancel-in-progress: true

jobs:
  images:
    name: Run the example and the port
    runs-on: ubuntu-24.04
    container:
      image: buildpack-deps:bookworm-scm
      options: --init
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      MQTLS_HOME: .pytest_cache/d/mqtls-home # where the tests keep the CA that the example must trust
      MQTLS_TEST_IMAGES: images
      PLATFORMIO_BUILD_FLAGS: -g
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Trust the checkout, which another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Install
        run: bash .github/mqtls-install virtual sketch
      - name: Build
        run: |
          mqtls certs --header examples/sensor/include/mqtls_broker.h
          pio run --project-dir examples/sensor
          pio run --project-dir firmware
          mkdir images
          cp examples/sensor/.pio/build/d1_mini/firmware.elf images/sensor.elf
          cp firmware/.pio/build/nodemcuv2/firmware.elf images/port.elf
          echo "never tried to join" >images/port.txt # by itself it only waits for a job
      - name: Test
        run: exec pytest tests/virtual/lx106/test_real_images.py tests/virtual/emulated/test_real_builds.py
