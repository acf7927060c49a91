# A loop: counts the steps of the Collatz sequence from n down to 1. From 27 there are 111.
#   gengine run graphs/collatz.yaml -i 27
gengine: 1

inputs:
  n: {type: int64, shape: []}
constants: {zero: 0, one: 1, two: 2, three: 3}
nodes:
  - {op: While, cond: above_one, body: step, in: [n, zero], out: [last, steps]}
outputs: [steps]

subgraphs:
  above_one:
    inputs: [n, steps]
    nodes:
      - {op: Greater, in: [n, one], out: again}
    outputs: [again]

  step:
    inputs: [n, steps]
    nodes:
      - {op: Mod, in: [n, two], out: remainder}
      - {op: Equal, in: [remainder, zero], out: is_even}
      - {op: Div, in: [n, two], out: half}
      - {op: Mul, in: [n, three], out: triple}
      - {op: Add, in: [triple, one], out: larger}
      - {op: Where, in: [is_even, half, larger], out: next}
      - {op: Add, in: [steps, one], out: more_steps}
    outputs: [next, more_steps]
