# params.yaml is composed from conf/. docs/how-to/pipeline.md describes the stages.
stages:
  check:
    cmd: sh make/stage.sh check
    deps:
      - bundled
      - conf
    outs:
      - outputs/checked
      - outputs/conf.digest: {persist: true}

  label:
    cmd: sh make/stage.sh label
    deps:
      - data
      - workloads
      - outputs/checked
      - src/gcl_sampler/teacher
    params: [label, workloads]
    outs:
      - outputs/labels: {persist: true}
      - outputs/metrics/label.json

  graphs:
    foreach: ${workloads}
    do:
      cmd: sh make/stage.sh graphs ${key}
      deps:
        - ${item.traces}
        - outputs/checked
        - src/gcl_sampler/_native/graphs
        - src/gcl_sampler/_native/scan
        - src/gcl_sampler/gpu
        - src/gcl_sampler/graphs
        - src/gcl_sampler/pipeline/graphs.py
        - src/gcl_sampler/traces
      params:
        - graph
        - workloads.${key}
      outs:
        - outputs/graphs/${item.split}/${key}.npz

  examples:
    cmd: sh make/stage.sh examples
    deps:
      - data
      - outputs/labels
      - src/gcl_sampler/_native/graphs
      - src/gcl_sampler/_native/scan
      - src/gcl_sampler/graphs
      - src/gcl_sampler/pipeline/examples.py
    params: [examples, graph, workloads]
    outs: [outputs/examples]

  train:
    cmd: sh make/stage.sh train
    deps:
      - data
      - workloads
      - outputs/examples
      - outputs/graphs/train
      - outputs/graphs/validation
      - outputs/labels
      - src/gcl_sampler/encoder
      - src/gcl_sampler/graphs
      - src/gcl_sampler/pipeline/programs.py
      - src/gcl_sampler/pipeline/train.py
      - src/gcl_sampler/training
    params: [model, train, workloads]
    outs: [outputs/weights.npz, outputs/run.json, outputs/plots/loss.csv, outputs/metrics/train.json]

  export:
    cmd: sh make/stage.sh export
    deps:
      - outputs/graphs/train
      - outputs/weights.npz
      - src/gcl_sampler/encoder
      - src/gcl_sampler/pipeline/export.py
      - src/gcl_sampler/training
    outs: [outputs/exported.onnx, outputs/metrics/export.json]

  calibrate:
    cmd: sh make/stage.sh calibrate
    deps:
      - data
      - workloads
      - outputs/exported.onnx
    params: [calibration, evaluation.generations, workloads]
    outs: [outputs/encoder.onnx, outputs/metrics/calibrate.json]

  validate:
    cmd: sh make/stage.sh validate
    deps:
      - data
      - workloads
      - outputs/encoder.onnx
      - outputs/graphs/validation
      - src/gcl_sampler
    params: [validation.seeds, workloads]
    outs: [outputs/metrics/validate.json]
    metrics: [outputs/encoder.json]

  register:
    cmd: sh make/stage.sh register
    deps:
      - outputs/encoder.onnx
      - outputs/metrics/validate.json
      - src/gcl_sampler/pipeline/register.py
      - src/gcl_sampler/registry
    params: [validation]
    outs:
      - outputs/metrics/register.json: {cache: false}
      - mlruns/registered: {cache: false}

  sample:
    cmd: sh make/stage.sh sample
    deps:
      - data
      - workloads
      - outputs/encoder.onnx
      - outputs/graphs
      - src/gcl_sampler
    params: [sampling, workloads]
    outs: [outputs/plans]

  simulate:
    cmd: sh make/stage.sh simulate
    deps:
      - conf/simulator
      - outputs/plans
      - src/gcl_sampler
    params: [simulator]
    outs: [outputs/simulated, outputs/metrics/simulate.json]

  evaluate:
    cmd: sh make/stage.sh evaluate
    deps:
      - data
      - workloads
      - outputs/encoder.onnx
      - outputs/metrics/simulate.json
      - outputs/simulated
      - src/gcl_sampler
    params: [evaluation, sampling, simulator, workloads]
    outs: [outputs/evaluation, outputs/plots/methods.csv, outputs/metrics/evaluate.json]
    metrics: [outputs/metrics.json]

plots:
  - loss:
      x: step
      y:
        outputs/plots/loss.csv: [train_loss, validation_loss]
      title: InfoNCE loss
  - methods:
      template: scatter
      x: speedup
      y:
        outputs/plots/methods.csv: error_percent
      title: Error against speedup, for each method
