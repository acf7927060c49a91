# A recursion that is not a tail call: fib(n) = fib(n - 1) + fib(n - 2), so fib(20) = 6765.
# The two calls do not depend on each other, and may run on different threads.
#   gengine run graphs/fibonacci.yaml -i 20
gengine: 1

inputs:
  n: {type: int64, shape: []}
nodes:
  - {op: Call, graph: fib, in: n, out: result}
outputs: [result]

subgraphs:
  fib:
    inputs: [n]
    nodes:
      - {expr: n < 2, out: is_small}
      - op: If
        in: is_small
        out: result
        then: {outputs: [n]}
        else:
          nodes:
            - {expr: n - 1, out: n1}
            - {expr: n - 2, out: n2}
            - {op: Call, graph: fib, in: n1, out: fib1}
            - {op: Call, graph: fib, in: n2, out: fib2}
            - {expr: fib1 + fib2, out: sum}
          outputs: [sum]
    outputs: [result]
