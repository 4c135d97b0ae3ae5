# params.yaml is composed from conf/, and docs/reference/registry.md describes the stages.
# A stage's deps are its data, and then the code that it imports. tests/pipeline/test_dvc.py checks the latter.
stages:
  check:
    cmd: sh make/stage.sh check
    deps: [
      bundled, conf,
      src/gcl_sampler/pipeline/check.py, src/gcl_sampler/pipeline/compose.py,
      src/gcl_sampler/pipeline/outputs.py, src/gcl_sampler/pipeline/params.py, src/gcl_sampler/support,
    ]
    outs:
      - outputs/checked
      - outputs/conf.digest: {persist: true}

  label:
    cmd: sh make/stage.sh label
    deps: [
      data, workloads, outputs/checked,
      src/gcl_sampler/_native/cache, src/gcl_sampler/_native/graphs, src/gcl_sampler/_native/opcodes,
      src/gcl_sampler/_native/scan, src/gcl_sampler/_native/timing, src/gcl_sampler/encoder,
      src/gcl_sampler/gpu, src/gcl_sampler/graphs, src/gcl_sampler/pipeline/label.py,
      src/gcl_sampler/pipeline/outputs.py, src/gcl_sampler/pipeline/params.py, src/gcl_sampler/plans,
      src/gcl_sampler/simulation/__init__.py, src/gcl_sampler/simulation/builtin,
      src/gcl_sampler/simulation/simulator.py, src/gcl_sampler/support, src/gcl_sampler/teacher,
      src/gcl_sampler/traces,
    ]
    params: [label, workloads]
    outs:
      - outputs/labels: {persist: true}
      - outputs/metrics/label.json

  graphs:
    foreach: ${workloads}
    do:
      cmd: sh make/stage.sh graphs ${key}
      deps: [
        "${item.traces}", outputs/checked,
        src/gcl_sampler/_native/cache, src/gcl_sampler/_native/graphs, src/gcl_sampler/_native/opcodes,
        src/gcl_sampler/_native/scan, src/gcl_sampler/gpu, src/gcl_sampler/graphs,
        src/gcl_sampler/pipeline/graphs.py, src/gcl_sampler/pipeline/outputs.py,
        src/gcl_sampler/pipeline/params.py, src/gcl_sampler/support, src/gcl_sampler/traces,
      ]
      params:
        - graph
        - workloads.${key}
      outs:
        - outputs/graphs/${item.split}/${key}.npz

  examples:
    cmd: sh make/stage.sh examples
    deps: [
      data, outputs/labels,
      src/gcl_sampler/_native/cache, src/gcl_sampler/_native/graphs, src/gcl_sampler/_native/opcodes,
      src/gcl_sampler/_native/scan, src/gcl_sampler/_native/timing, src/gcl_sampler/gpu,
      src/gcl_sampler/graphs, src/gcl_sampler/pipeline/examples.py, src/gcl_sampler/pipeline/graphs.py,
      src/gcl_sampler/pipeline/outputs.py, src/gcl_sampler/pipeline/params.py, src/gcl_sampler/support,
      src/gcl_sampler/teacher, src/gcl_sampler/traces,
    ]
    params: [examples, graph, workloads]
    outs: [outputs/examples]

  train:
    cmd: sh make/stage.sh train
    deps: [
      data, workloads, outputs/examples, outputs/graphs/train, outputs/graphs/validation, outputs/labels,
      src/gcl_sampler/_native/cache, src/gcl_sampler/_native/graphs, src/gcl_sampler/_native/opcodes,
      src/gcl_sampler/_native/scan, src/gcl_sampler/_native/timing, src/gcl_sampler/encoder,
      src/gcl_sampler/gpu, src/gcl_sampler/graphs, src/gcl_sampler/pipeline/compose.py,
      src/gcl_sampler/pipeline/outputs.py, src/gcl_sampler/pipeline/params.py,
      src/gcl_sampler/pipeline/programs.py, src/gcl_sampler/pipeline/splits.py,
      src/gcl_sampler/pipeline/tracking.py, src/gcl_sampler/pipeline/train.py, src/gcl_sampler/plans,
      src/gcl_sampler/profiles, src/gcl_sampler/registry, src/gcl_sampler/simulation/__init__.py,
      src/gcl_sampler/simulation/accel_sim/__init__.py, src/gcl_sampler/simulation/accel_sim/log.py,
      src/gcl_sampler/simulation/accel_sim/results.py, src/gcl_sampler/simulation/counters.py,
      src/gcl_sampler/simulation/process.py, src/gcl_sampler/simulation/simulator.py, src/gcl_sampler/support,
      src/gcl_sampler/teacher, src/gcl_sampler/traces, src/gcl_sampler/training,
      src/gcl_sampler/workflows/analyse.py, src/gcl_sampler/workflows/measurements.py,
    ]
    params: [model, train, workloads]
    outs: [outputs/weights.npz, outputs/run.json, outputs/plots/loss.csv, outputs/metrics/train.json]

  export:
    cmd: sh make/stage.sh export
    deps: [
      outputs/graphs/train, outputs/weights.npz,
      src/gcl_sampler/_native/cache, src/gcl_sampler/_native/graphs, src/gcl_sampler/_native/opcodes,
      src/gcl_sampler/_native/scan, src/gcl_sampler/_native/timing, src/gcl_sampler/encoder,
      src/gcl_sampler/gpu, src/gcl_sampler/graphs, src/gcl_sampler/pipeline/export.py,
      src/gcl_sampler/pipeline/outputs.py, src/gcl_sampler/pipeline/params.py, src/gcl_sampler/support,
      src/gcl_sampler/traces, src/gcl_sampler/training,
    ]
    outs: [outputs/exported.onnx, outputs/metrics/export.json]

  calibrate:
    cmd: sh make/stage.sh calibrate
    deps: [
      data, workloads, outputs/exported.onnx, src/gcl_sampler/_native/cache, src/gcl_sampler/_native/graphs,
      src/gcl_sampler/_native/opcodes, src/gcl_sampler/_native/scan, src/gcl_sampler/_native/timing,
      src/gcl_sampler/encoder, src/gcl_sampler/gpu, src/gcl_sampler/graphs,
      src/gcl_sampler/pipeline/calibrate.py, src/gcl_sampler/pipeline/outputs.py,
      src/gcl_sampler/pipeline/params.py, src/gcl_sampler/pipeline/scoring.py, src/gcl_sampler/plans,
      src/gcl_sampler/profiles, src/gcl_sampler/sampling, src/gcl_sampler/simulation/__init__.py,
      src/gcl_sampler/simulation/accel_sim/__init__.py, src/gcl_sampler/simulation/accel_sim/log.py,
      src/gcl_sampler/simulation/accel_sim/results.py, src/gcl_sampler/simulation/counters.py,
      src/gcl_sampler/simulation/process.py, src/gcl_sampler/simulation/simulator.py, src/gcl_sampler/support,
      src/gcl_sampler/traces, src/gcl_sampler/training/__init__.py, src/gcl_sampler/training/export.py,
      src/gcl_sampler/training/network.py, src/gcl_sampler/training/settings.py,
      src/gcl_sampler/training/weights.py, src/gcl_sampler/workflows/analyse.py,
      src/gcl_sampler/workflows/measurements.py, src/gcl_sampler/workflows/prediction.py,
      src/gcl_sampler/workflows/truth.py,
    ]
    params: [calibration, evaluation.generations, workloads]
    outs: [outputs/encoder.onnx, outputs/metrics/calibrate.json]

  validate:
    cmd: sh make/stage.sh validate
    deps: [
      data, workloads, outputs/encoder.onnx, outputs/graphs/validation, outputs/run.json,
      src/gcl_sampler/_native/cache, src/gcl_sampler/_native/graphs, src/gcl_sampler/_native/opcodes,
      src/gcl_sampler/_native/scan, src/gcl_sampler/_native/timing, src/gcl_sampler/encoder,
      src/gcl_sampler/gpu, src/gcl_sampler/graphs, src/gcl_sampler/pipeline/compose.py,
      src/gcl_sampler/pipeline/outputs.py, src/gcl_sampler/pipeline/params.py,
      src/gcl_sampler/pipeline/scoring.py, src/gcl_sampler/pipeline/splits.py,
      src/gcl_sampler/pipeline/tracking.py, src/gcl_sampler/pipeline/validate.py, src/gcl_sampler/plans,
      src/gcl_sampler/profiles, src/gcl_sampler/registry, src/gcl_sampler/sampling,
      src/gcl_sampler/simulation/__init__.py, src/gcl_sampler/simulation/accel_sim/__init__.py,
      src/gcl_sampler/simulation/accel_sim/log.py, src/gcl_sampler/simulation/accel_sim/results.py,
      src/gcl_sampler/simulation/counters.py, src/gcl_sampler/simulation/process.py,
      src/gcl_sampler/simulation/simulator.py, src/gcl_sampler/support, src/gcl_sampler/traces,
      src/gcl_sampler/workflows/analyse.py, src/gcl_sampler/workflows/measurements.py,
      src/gcl_sampler/workflows/prediction.py, src/gcl_sampler/workflows/truth.py,
    ]
    params: [validation.seeds, workloads]
    outs: [outputs/metrics/validate.json]
    metrics: [outputs/encoder.json]

  register:
    cmd: sh make/stage.sh register
    deps: [
      data, workloads, outputs/encoder.onnx, outputs/metrics/validate.json, outputs/plots/loss.csv,
      outputs/run.json, src/gcl_sampler/_native/cache, src/gcl_sampler/_native/graphs,
      src/gcl_sampler/_native/opcodes, src/gcl_sampler/_native/scan, src/gcl_sampler/_native/timing,
      src/gcl_sampler/encoder, src/gcl_sampler/gpu, src/gcl_sampler/graphs,
      src/gcl_sampler/pipeline/compose.py, src/gcl_sampler/pipeline/outputs.py,
      src/gcl_sampler/pipeline/params.py, src/gcl_sampler/pipeline/register.py,
      src/gcl_sampler/pipeline/scoring.py, src/gcl_sampler/pipeline/splits.py,
      src/gcl_sampler/pipeline/tracking.py, src/gcl_sampler/pipeline/validate.py, src/gcl_sampler/plans,
      src/gcl_sampler/profiles, src/gcl_sampler/registry, src/gcl_sampler/sampling,
      src/gcl_sampler/simulation/__init__.py, src/gcl_sampler/simulation/accel_sim/__init__.py,
      src/gcl_sampler/simulation/accel_sim/log.py, src/gcl_sampler/simulation/accel_sim/results.py,
      src/gcl_sampler/simulation/counters.py, src/gcl_sampler/simulation/process.py,
      src/gcl_sampler/simulation/simulator.py, src/gcl_sampler/support, src/gcl_sampler/traces,
      src/gcl_sampler/workflows/analyse.py, src/gcl_sampler/workflows/measurements.py,
      src/gcl_sampler/workflows/prediction.py, src/gcl_sampler/workflows/truth.py,
    ]
    params: [validation, workloads]
    outs:
      - outputs/metrics/register.json: {cache: false}
      - mlruns/registered: {cache: false}

  sample:
    cmd: sh make/stage.sh sample
    deps: [
      data, workloads, outputs/encoder.onnx, outputs/graphs, src/gcl_sampler/_native/cache,
      src/gcl_sampler/_native/graphs, src/gcl_sampler/_native/opcodes, src/gcl_sampler/_native/scan,
      src/gcl_sampler/_native/timing, src/gcl_sampler/encoder, src/gcl_sampler/gpu, src/gcl_sampler/graphs,
      src/gcl_sampler/pipeline/outputs.py, src/gcl_sampler/pipeline/params.py,
      src/gcl_sampler/pipeline/sample.py, src/gcl_sampler/pipeline/scoring.py, src/gcl_sampler/plans,
      src/gcl_sampler/profiles, src/gcl_sampler/sampling, src/gcl_sampler/simulation/__init__.py,
      src/gcl_sampler/simulation/accel_sim/__init__.py, src/gcl_sampler/simulation/accel_sim/log.py,
      src/gcl_sampler/simulation/accel_sim/results.py, src/gcl_sampler/simulation/counters.py,
      src/gcl_sampler/simulation/process.py, src/gcl_sampler/simulation/simulator.py, src/gcl_sampler/support,
      src/gcl_sampler/traces, src/gcl_sampler/workflows/analyse.py, src/gcl_sampler/workflows/measurements.py,
      src/gcl_sampler/workflows/prediction.py, src/gcl_sampler/workflows/truth.py,
    ]
    params: [sampling, workloads]
    outs: [outputs/plans]

  simulate:
    cmd: sh make/stage.sh simulate
    deps: [
      conf/simulator, outputs/plans,
      src/gcl_sampler/_native/cache, src/gcl_sampler/_native/graphs, src/gcl_sampler/_native/opcodes,
      src/gcl_sampler/_native/scan, src/gcl_sampler/_native/timing, src/gcl_sampler/encoder,
      src/gcl_sampler/gpu, src/gcl_sampler/graphs, src/gcl_sampler/miniatures,
      src/gcl_sampler/pipeline/outputs.py, src/gcl_sampler/pipeline/params.py,
      src/gcl_sampler/pipeline/simulate.py, src/gcl_sampler/plans, src/gcl_sampler/profiles,
      src/gcl_sampler/sampling, src/gcl_sampler/simulation, src/gcl_sampler/support, src/gcl_sampler/traces,
      src/gcl_sampler/workflows/budgeting.py, src/gcl_sampler/workflows/chosen_traces.py,
      src/gcl_sampler/workflows/deciding.py, src/gcl_sampler/workflows/estimate.py,
      src/gcl_sampler/workflows/measurements.py, src/gcl_sampler/workflows/planning.py,
      src/gcl_sampler/workflows/simulate.py,
    ]
    params: [simulator]
    outs: [outputs/simulated, outputs/metrics/simulate.json]

  evaluate:
    cmd: sh make/stage.sh evaluate
    deps: [
      data, workloads, outputs/encoder.onnx, outputs/metrics/simulate.json, outputs/plans, outputs/run.json,
      outputs/simulated, src/gcl_sampler/_native/cache, src/gcl_sampler/_native/graphs,
      src/gcl_sampler/_native/opcodes, src/gcl_sampler/_native/scan, src/gcl_sampler/_native/timing,
      src/gcl_sampler/encoder, src/gcl_sampler/gpu, src/gcl_sampler/graphs,
      src/gcl_sampler/pipeline/compose.py, src/gcl_sampler/pipeline/evaluate.py,
      src/gcl_sampler/pipeline/outputs.py, src/gcl_sampler/pipeline/params.py,
      src/gcl_sampler/pipeline/scoring.py, src/gcl_sampler/pipeline/splits.py,
      src/gcl_sampler/pipeline/table.py, src/gcl_sampler/pipeline/tracking.py, src/gcl_sampler/plans,
      src/gcl_sampler/profiles, src/gcl_sampler/registry, src/gcl_sampler/report, src/gcl_sampler/sampling,
      src/gcl_sampler/simulation/__init__.py, src/gcl_sampler/simulation/accel_sim/__init__.py,
      src/gcl_sampler/simulation/accel_sim/log.py, src/gcl_sampler/simulation/accel_sim/results.py,
      src/gcl_sampler/simulation/builtin, src/gcl_sampler/simulation/counters.py,
      src/gcl_sampler/simulation/process.py, src/gcl_sampler/simulation/registry.py,
      src/gcl_sampler/simulation/settings.py, src/gcl_sampler/simulation/simulator.py,
      src/gcl_sampler/studies, src/gcl_sampler/support, src/gcl_sampler/traces,
      src/gcl_sampler/workflows/analyse.py, src/gcl_sampler/workflows/carry.py,
      src/gcl_sampler/workflows/estimate.py, src/gcl_sampler/workflows/evaluate.py,
      src/gcl_sampler/workflows/measurements.py, src/gcl_sampler/workflows/prediction.py,
      src/gcl_sampler/workflows/report.py, src/gcl_sampler/workflows/sample_runs.py,
      src/gcl_sampler/workflows/study_page.py, src/gcl_sampler/workflows/truth.py,
    ]
    params: [evaluation, sampling, simulator, workloads]
    outs: [outputs/evaluation, outputs/plots/methods.csv, outputs/metrics/evaluate.json]
    metrics: [outputs/metrics.json]

plots:
  - loss:
      x: step
      y:
        outputs/plots/loss.csv: [train_loss, validation_loss]
      title: Loss
  - methods:
      template: scatter
      x: speedup
      y:
        outputs/plots/methods.csv: error_percent
      title: Error against speedup, for each method
