name: Test and build wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - uses: mamba-org/setup-micromamba@v3
      - name: Check out the stock scripts that match Kaldi 5.5.1172
        uses: actions/checkout@v7
        with:
          repository: kaldi-asr/kaldi
          ref: f4007661023b98b8081fd875029f0dee62242fd1
          sparse-checkout: egs/wsj/s5
          path: .data/kaldi
      - name: Install Kaldi and Graphviz
        run: |
          micromamba create -q -y -p "$RUNNER_TEMP/kaldi" -c conda-forge 'kaldi=5.5.1172=cpu*'
          echo "KALDI_BIN=$RUNNER_TEMP/kaldi/bin" >>"$GITHUB_ENV"
          echo "KALDI_ROOT=$GITHUB_WORKSPACE/.data/kaldi" >>"$GITHUB_ENV"
          sudo apt-get update -qq
          sudo apt-get install -y -qq graphviz
      - run: tests/run.sh
      - run: egs/demo/run.sh

  wheels:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - run: pipx run cibuildwheel --output-dir dist
      - run: pipx run build --sdist --outdir dist
      - uses: actions/upload-artifact@v7
        with:
          name: packages
          path: dist/
