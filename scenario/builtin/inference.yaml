# Real work: two servers embed maintenance notes with MiniLM under ONNX Runtime, and each task takes what it takes.
#
# Live runs need the extra `inference`, and download the model (90 MB) once. The notes were written for this scenario
# by a language model. Only the twin goes by the speeds and cycles below.
extends: factory
execution: measured
duration: 30 s
servers:
  - {name: edge-1, speed: 3 GHz, buffer: 100}
  - {name: edge-2, speed: 3 GHz, buffer: 100}
cells: {count: 2}
workload:
  arrivals: continuous
  rate: 8/s
  burst: null
  cycles_per_bit: 25000 cycle/bit
  deadline: 1 s
  result_size: 1536 B
  function:
    file: builtin:inference.py
    name: embed
    exact: false
    compare: is_close
    inputs: builtin:inference.txt
    model: Xenova/all-MiniLM-L6-v2
    model_files: [tokenizer.json, model.onnx, onnx/model.onnx]
    requirements: [onnxruntime>=1.20, tokenizers>=1]
links: {rates: [100 Mbit/s]}
ledger:
  validators: 2
  intervals: [0.2 s]
  block_sizes: [1 Mbit]
  record_size: 2 kbit
  padding: false
  signature_cycles: 0.2 Mcycle
  mac_cycles: 0.01 Mcycle
  audit_share: 0.1
