# Alarms, scans and reports of six wards share five racks, under HotStuff. Scans come in bursts, and the CPUs are tight.
duration: 180 s
slot: 500 ms
servers:
  - {name: ward, speed: 4 GHz, cores: 2, count: 3, discipline: priority}
  - {name: radiology, speed: 8 GHz, cores: 2, discipline: edf}
  - {name: basement, speed: 3 GHz, cores: 4, discipline: shared}
cells: {count: 6, server_choice: per_task}
workload:
  classes:
    - {name: alarm, rate: 2/s, size: 16 kbit, cycles: 0.1 Gcycle, deadline: 1.5 s, priority: 2, weight: 4}
    - name: scan
      rate: 1/s
      burst: {rate: 4/s, start: 0.02, end: 0.12}
      size: {lognormal: {median: 1 Mbit, sigma: 0.4}}
      cycles: {uniform: [1.5 Gcycle, 5 Gcycle]}
      deadline: 3 s
      priority: 1
      weight: 2
    - {name: report, rate: 1/s, size: 200 kbit, cycles: {exponential: 2 Gcycle}, deadline: 8 s}
radio: {bandwidth: 5 MHz}
links: {rates: [100 Mbit/s, 200 Mbit/s], delay: 2 ms}
ledger:
  consensus: hotstuff
  validators: 4
  intervals: [150 ms, 300 ms, 600 ms]
  block_sizes: [250 kbit, 500 kbit, 1 Mbit]
  record_size: 2 kB
  padding: false
reward: {objective: deadline}
