# Ten servers rented from strangers, under HotStuff. The seed draws three that are hostile, each in its own way.
duration: 180 s
servers:
  - {name: shop, speed: 7 GHz, count: 6}
  - {name: host, speed: 6 GHz, cores: 2, count: 4}
cells: {count: 8, server_choice: per_task}
workload:
  rate: 4/s
  burst: {rate: 10/s, start: 0.04, end: 0.2}
  size: {uniform: [100 kbit, 400 kbit]}
  cycles: {lognormal: {median: 1.2 Gcycle, sigma: 0.5}}
  deadline: {choice: [2 s, 3 s, 5 s]}
radio:
  gain: {far: 4e-10}
links: {rates: [30 Mbit/s, 60 Mbit/s, 120 Mbit/s], delay: 8 ms}
ledger:
  consensus: hotstuff
  validators: 4
  intervals: [0.25 s, 0.5 s]
  block_sizes: [1 Mbit, 2 Mbit, 4 Mbit]
  record_size: 4 kB
  audit_share: 0.05
faults:
  # One forges a fifth of its results, once it has earned a reputation.
  - {at: {uniform: [30 s, 90 s]}, cheat: {choice: any, label: forger}, share: 0.2}
  # One overstates its speed throughout.
  - {at: 0 s, lie: {choice: any, label: liar}}
  # One drops half of its orders, on and off.
  - {at: {uniform: [5 s, 30 s]}, for: {uniform: [8 s, 16 s]}, every: 40 s, flaky: {choice: any, label: idler}, share: 0.5}
reward: {objective: deadline}
