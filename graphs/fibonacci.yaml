# A recursion that is not a tail call: fib(n) = fib(n - 1) + fib(n - 2), so fib(20) = 6765.
# The two calls do not depend on each other, and may run on different threads.
#   gengine run graphs/fibonacci.yaml -i 20
gengine: 1

inputs:
  n: {type: int64, shape: []}
constants: {one: 1, two: 2}
nodes:
  - {op: Call, graph: fib, in: n, out: result}
outputs: [result]

subgraphs:
  fib:
    inputs: [n]
    nodes:
      - {op: Less, in: [n, two], out: is_small}
      - {op: Partial, graph: itself, in: n, out: base}
      - {op: Partial, graph: sum_of_two, in: n, out: recursion}
      - {op: Switch, in: [is_small, base, recursion], out: chosen}
      - {op: Call, in: chosen, out: result}
    outputs: [result]

  itself:
    inputs: [n]
    outputs: [n]

  sum_of_two:
    inputs: [n]
    nodes:
      - {op: Sub, in: [n, one], out: n1}
      - {op: Sub, in: [n, two], out: n2}
      - {op: Call, graph: fib, in: n1, out: fib1}
      - {op: Call, graph: fib, in: n2, out: fib2}
      - {op: Add, in: [fib1, fib2], out: sum}
    outputs: [sum]
