# Fourteen studios render on thirteen members' machines, under proof of stake. The seed draws four dishonest members.
duration: 180 s
servers:
  - {name: desk, speed: 5 GHz, count: 9}
  - {name: tower, speed: 8 GHz, cores: 2, count: 4, stake: 2, discipline: shared}
cells: {count: 14, server_choice: per_task}
workload:
  classes:
    - {name: preview, rate: 1.2/s, size: 120 kbit, cycles: {exponential: 0.7 Gcycle}, deadline: 2 s}
    - {name: frame, rate: 0.7/s, size: 600 kbit, cycles: {uniform: [3 Gcycle, 7 Gcycle]}, deadline: 4 s, weight: 3}
links: {rates: [20 Mbit/s, 50 Mbit/s, 100 Mbit/s], delay: 10 ms}
ledger:
  consensus: pos
  validators: 5
  intervals: [0.4 s, 0.8 s]
  block_sizes: [0.5 Mbit, 1 Mbit, 2 Mbit]
  record_size: 3 kB
  audit_share: 0.1
faults:
  # One forges from the start, and one only in spells.
  - {at: 0 s, cheat: {choice: any, label: steady}, share: 0.35}
  - {at: {uniform: [20 s, 60 s]}, for: {uniform: [10 s, 20 s]}, every: 50 s, cheat: {choice: any, label: sly}, share: 0.7}
  # One begins to overstate its speed, and one to drop orders.
  - {at: {uniform: [20 s, 80 s]}, lie: {choice: any, label: boaster}}
  - {at: {uniform: [60 s, 120 s]}, flaky: {choice: any, label: quitter}, share: 0.3}
reward: {objective: deadline}
