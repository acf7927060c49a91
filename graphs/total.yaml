# A running total, to show state: each run adds the sum of `x` to that of the runs before it.
#   gengine run graphs/total.yaml -i '[1, 2, 3]'
gengine: 1

inputs:
  x: {type: float32, shape: [n]}
state:
  total: {type: float32, value: 0, next: sum}   # in the next run it holds `sum`
nodes:
  - {op: ReduceSum, in: x, out: part, keepdims: 0}
  - {expr: total + part, out: sum}
outputs: [sum]
