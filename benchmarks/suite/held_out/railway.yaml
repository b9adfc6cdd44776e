# Six inspection portals and six servers along a routed line with a branch, under proof of stake. Tasks are graphs.
duration: 180 s
slot: 500 ms
servers:
  - {name: terminus, speed: 8 GHz, cores: 2, at: north, stake: 2}
  - {name: halt-1, speed: 4 GHz, at: moor}
  - {name: signal-box, speed: 7 GHz, at: junction, discipline: priority}
  - {name: halt-2, speed: 4 GHz, at: river}
  - {name: works, speed: 5 GHz, cores: 3, at: south, stake: 2}
  - {name: siding, speed: 9 GHz, at: quarry}
cells: {count: 6, server_choice: per_task}
workload:
  classes:
    - name: wheel
      rate: 1.3/s
      size: {uniform: [200 kbit, 600 kbit]}
      deadline: 2.2 s
      priority: 1
      graph:
        steps:
          - {name: filter, cycles: 0.4 Gcycle, output: 900 kbit}
          - {name: spectrum, cycles: 1.1 Gcycle, output: 150 kbit, after: [filter]}
          - {name: grade, cycles: 0.5 Gcycle, after: [spectrum]}
    - name: wagon
      rate: 0.3/s
      burst: {rate: 1.2/s, start: 0.02, end: 0.1}
      size: 1.5 Mbit
      deadline: 4 s
      graph: {random: {steps: 6, width: 4, cycles: {uniform: [0.5 Gcycle, 2.5 Gcycle]}, data_per_gcycle: 300 kbit}}
radio: {rate: 10 Mbit/s}
links: {delay: 5 ms}
network:
  routers: [north, moor, junction, river, south, quarry]
  links:
    - {between: [north, moor], rate: 25 Mbit/s, delay: 3 ms}
    - {between: [moor, junction], rate: 25 Mbit/s, delay: 3 ms}
    - {between: [junction, river], rate: 15 Mbit/s, delay: 4 ms}
    - {between: [river, south], rate: 25 Mbit/s, delay: 2 ms}
    - {between: [junction, quarry], rate: 6 Mbit/s, delay: 8 ms}
ledger:
  consensus: pos
  validators: 3
  intervals: [250 ms, 500 ms]
  block_sizes: [100 kbit, 200 kbit, 400 kbit]
  record_size: 1 kB
  padding: false
reward: {objective: deadline}
