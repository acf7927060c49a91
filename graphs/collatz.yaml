# A loop: counts the steps of the Collatz sequence from n down to 1. From 27 there are 111.
#   gengine run graphs/collatz.yaml -i 27
gengine: 1

inputs:
  n: {type: int64, shape: []}
nodes:
  - op: While
    in: [n, 0]
    out: [last, steps]
    cond:
      inputs: [n, steps]
      nodes: [{expr: n > 1, out: again}]
      outputs: [again]
    body:
      inputs: [n, steps]
      nodes:
        - {expr: n / 2, out: half}
        - {expr: "where(n % 2 == 0, half, 3 * n + 1)", out: next}
        - {expr: steps + 1, out: more_steps}
      outputs: [next, more_steps]
outputs: [steps]
