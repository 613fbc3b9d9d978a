name: Set up
description: Rust, Python, and the cache of tools and compiled dependencies
inputs:
  cache:
    description: Jobs that compile the same things share a name. Without one, nothing is restored.
    default: ""
runs:
  using: composite
  steps:
    - name: Install Rust
      shell: bash
      run: |
        version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml).0
        rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
        rustup default "$version"
        echo CARGO_INCREMENTAL=0 >> "$GITHUB_ENV"
    - name: Let bubblewrap make namespaces
      shell: bash
      run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - uses: actions/setup-python@v5
      with:
        python-version: "3.11"
    - if: inputs.cache != ''
      uses: actions/cache@v4
      with:
        path: |
          ~/.cache/fairlead
          ~/.cargo/registry
          target
        key: ${{ inputs.cache }}-${{ hashFiles('Cargo.lock', 'Cargo.toml', 'xtask/src/tools.rs') }}
        restore-keys: ${{ inputs.cache }}-
