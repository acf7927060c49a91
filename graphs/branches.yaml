# Parallel branches: three series for pi, over the same n terms. No branch reads another, so each
# may run on a thread of its own.
#   gengine run graphs/branches.yaml -i 1000000
gengine: 1

inputs:
  n: {type: float64, shape: [], default: 100000}
constants:
  one:     {type: float64, value: 1}
  six:     {type: float64, value: 6}
  ninety:  {type: float64, value: 90}
  two:     {type: float64, value: 2}
  four:    {type: float64, value: 4}
  n945:    {type: float64, value: 945}
nodes:
  - {op: Add, in: [n, one], out: end}
  - {op: Range, in: [one, end, one], out: k}
  - {op: Call, graph: series, in: [k, two, six], out: from_squares}
  - {op: Call, graph: series, in: [k, four, ninety], out: from_fourth_powers}
  - {op: Call, graph: series, in: [k, six, n945], out: from_sixth_powers}
outputs: [from_squares, from_fourth_powers, from_sixth_powers]

subgraphs:
  # pi = (factor * sum(1 / k^power)) ^ (1 / power)
  series:
    inputs: [k, power, factor]
    nodes:
      - {op: Pow, in: [k, power], out: powers}
      - {op: Div, in: [factor, powers], out: terms}
      - {op: ReduceSum, in: terms, out: sum, keepdims: 0}
      - {op: Reciprocal, in: power, out: root}
      - {op: Pow, in: [sum, root], out: pi}
    outputs: [pi]
