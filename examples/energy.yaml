# `factory` with power for its servers. The faster a server is, the more joules it spends on a cycle.
extends: factory
servers:
  - {name: edge-1, speed: 15 GHz, buffer: 100, power: {idle: 10 W, busy: 25 W}}
  - {name: edge-2, speed: 20 GHz, buffer: 100, power: {idle: 10 W, busy: 45 W}}
  - {name: edge-3, speed: 25 GHz, buffer: 100, power: {idle: 10 W, busy: 80 W}}
  - {name: edge-4, speed: 30 GHz, buffer: 100, power: {idle: 10 W, busy: 130 W}}
  - {name: edge-5, speed: 25 GHz, buffer: 100, power: {idle: 10 W, busy: 80 W}}
  - {name: cloud, speed: 40 GHz, buffer: 100, power: {idle: 10 W, busy: 290 W}, tier: cloud}
