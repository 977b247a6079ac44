name: cargo-mutate
description: Finds the changes to your Rust code that no test notices
branding:
  icon: crosshair
  color: orange

inputs:
  args:
    description: More arguments for `cargo mutate`. Quotes group words; nothing is expanded.
    default: ""
  since:
    description: >-
      Test only what changed since the merge base with this revision. Empty tests everything.
      The default is the base of a pull request or a merge queue, and otherwise empty.
    default: ${{ github.base_ref && format('origin/{0}', github.base_ref) || github.event.merge_group.base_sha }}
  shard:
    description: Test only this shard, such as `2/4`. The gates are then left to a step with `merge`.
    default: ""
  merge:
    description: Merge the reports in this directory's subdirectories, and test nothing. Relative to `working-directory`.
    default: ""
  working-directory:
    description: Where to run.
    default: .
  artifact:
    description: The name under which the report is attached to the run. Empty attaches nothing.
    default: mutation-report
  cache:
    description: Whether to keep the tool and its builds between runs.
    default: "true"

outputs:
  report:
    description: The directory that holds `index.html`, `report.json` and the other formats.
    value: ${{ steps.paths.outputs.report }}
  exit-code:
    description: The exit code of `cargo mutate`.
    value: ${{ steps.run.outputs.exit-code }}

# Inputs reach the scripts through the environment only, so a branch's name cannot become a command.
runs:
  using: composite
  steps:
    - id: paths
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: bash "$GITHUB_ACTION_PATH/action/paths.sh"

    - id: download
      shell: bash
      env:
        MUTATE_REPOSITORY: ${{ github.action_repository }}
        MUTATE_SOURCE_HASH: ${{ steps.paths.outputs.tool-key }}
        MUTATE_TOOL: ${{ steps.paths.outputs.tool }}
      run: bash "$GITHUB_ACTION_PATH/action/download.sh"

    - id: tool
      if: inputs.cache == 'true' && steps.download.outputs.installed != 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.paths.outputs.tool }}
        key: cargo-mutate-tool-${{ runner.os }}-${{ runner.arch }}-${{ steps.paths.outputs.tool-key }}

    # Started in the action's directory, so that the project's toolchain file and cargo settings do not apply.
    - id: build
      if: steps.download.outputs.installed != 'true' && steps.tool.outputs.cache-hit != 'true'
      shell: bash
      env:
        TOOL: ${{ steps.paths.outputs.tool }}
        RUSTFLAGS: ""
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --path . --root "$TOOL" --target-dir "$TOOL-build"

    - if: inputs.cache == 'true' && steps.build.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.paths.outputs.tool }}
        key: ${{ steps.tool.outputs.cache-primary-key }}

    - id: work
      if: inputs.cache == 'true' && inputs.merge == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.paths.outputs.work }}
        key: cargo-mutate-work-${{ runner.os }}-${{ runner.arch }}-${{ steps.paths.outputs.work-key }}-${{ hashFiles('**/Cargo.lock') }}
        restore-keys: cargo-mutate-work-${{ runner.os }}-${{ runner.arch }}-${{ steps.paths.outputs.work-key }}-

    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MUTATE_PROGRAM: ${{ steps.paths.outputs.tool }}/bin/cargo-mutate
        MUTATE_REPORT: ${{ steps.paths.outputs.report }}
        MUTATE_ARGS: ${{ inputs.args }}
        MUTATE_SINCE: ${{ inputs.since }}
        MUTATE_SHARD: ${{ inputs.shard }}
        MUTATE_MERGE: ${{ inputs.merge }}
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"

    - if: always() && inputs.artifact != '' && steps.run.outcome != 'skipped'
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.paths.outputs.report }}
        overwrite: true

    # A failed gate has built as much as a passed one. A run with nothing to test has built nothing.
    - if: ${{ !cancelled() && steps.work.outcome == 'success' && steps.work.outputs.cache-hit != 'true' && steps.run.outputs.built == 'true' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.paths.outputs.work }}
        key: ${{ steps.work.outputs.cache-primary-key }}
