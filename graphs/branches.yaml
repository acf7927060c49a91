# Parallel branches: three series for pi, over the same n terms. No branch reads another, so each
# may run on a thread of its own.
#   gengine run graphs/branches.yaml -i 1000000
gengine: 1

inputs:
  n: {type: float64, shape: [], default: 100000}
nodes:
  - {expr: "range(1, n + 1, 1)", out: k}
  - {op: Call, graph: series, in: [k, 2, 6], out: from_squares}
  - {op: Call, graph: series, in: [k, 4, 90], out: from_fourth_powers}
  - {op: Call, graph: series, in: [k, 6, 945], out: from_sixth_powers}
outputs: [from_squares, from_fourth_powers, from_sixth_powers]

subgraphs:
  series:
    inputs: [k, {power: float64}, factor]
    nodes:
      - {expr: factor / k ** power, out: terms}
      - {op: ReduceSum, in: terms, out: sum, keepdims: 0}
      - {expr: sum ** (1 / power), out: pi}
    outputs: [pi]
