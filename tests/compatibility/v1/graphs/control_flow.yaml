# Every control-flow op, a tail call, and a recursion that is none.
gengine: 1
x-expected: [[8, -4], 120, [2, -1], [-1, 0.5]]

inputs:
  x: {type: float32, shape: [n], default: [1, -0.5]}
  count: {type: int64, shape: [], default: 3}
constants:
  zero: 0
  one: {type: int64, value: 1}
  two: 2
nodes:
  - {op: While, cond: positive, body: double, in: [count, x], out: [rest, doubled]}
  - {op: Add, in: [count, two], out: five}
  - {op: Call, graph: factorial, in: [five], out: product, name: recursion}
  - {op: Partial, graph: negate, out: p0}
  - {op: Partial, graph: add, in: x, out: p1}
  - {op: Mod, in: [count, two], out: odd}
  - {op: Case, in: [odd, p0, p1], out: first}
  - {op: Case, in: [rest, p0, p1], out: second}
  - {op: Call, in: [first, x], out: added}
  - {op: Call, in: [second, x], out: negated}
outputs: [doubled, product, added, negated]

subgraphs:
  positive:
    inputs: [n, v]
    nodes: [{op: Greater, in: [n, zero], out: again}]
    outputs: [again]
  double:
    inputs: [n, v]
    nodes:
      - {op: Sub, in: [n, one], out: m}
      - {op: Call, graph: add, in: [v, v], out: w}
    outputs: [m, w]
  add:
    inputs: [a, b]
    nodes: [{op: Add, in: [a, b], out: sum}]
    outputs: [sum]
  negate:
    inputs: {v: {type: float32, shape: [~]}}
    nodes: [{op: Neg, in: v, out: w}]
    outputs: w
  factorial:
    inputs: [n]
    nodes:
      - {op: Call, in: chosen, out: result}
      - {op: Switch, in: [more, deeper, last], out: chosen}
      - {op: Greater, in: [n, one], out: more}
      - {op: Partial, graph: multiply, in: n, out: deeper}
      - {op: Partial, graph: just_one, out: last}
    outputs: [result]
  multiply:
    inputs: [n]
    nodes:
      - {op: Sub, in: [n, one], out: m}
      - {op: Call, graph: factorial, in: m, out: below}
      - {op: Mul, in: [n, below], out: result}
    outputs: [result]
  just_one:
    outputs: [one]
