/* Each mistake in a graph file is named, with its place and what would mend it. */
#include "support.h"

#define HEAD "gengine: 1\ninputs: {x: {type: float32, shape: [2]}}\noutputs: [y]\n"
#define NODE(text) HEAD "nodes:\n  - {" text "}\n"
#define CONSTANT(text) HEAD "constants:\n  y: " text "\n"

typedef struct mistake {
    const char *yaml, *place, *message;
} mistake;

static void check(const mistake *mistakes) {
    ge_engine *engine = test_engine(1, NULL);
    for (; mistakes->yaml; mistakes++) {
        const char *message = test_load_error(engine, mistakes->yaml);
        cr_expect(strncmp(message, mistakes->place, strlen(mistakes->place)) == 0 &&
                      strstr(message, mistakes->message),
                  "got '%s', not '%s ... %s'", message, mistakes->place, mistakes->message);
    }
}

Test(errors, of_syntax) {
    check((const mistake[]){
        {HEAD "nodes:\n\t- {op: Relu}\n", "5:1:", "a tab is used for indenting"},
        {HEAD "outputs: [x]\n", "4:1:", "'outputs' is repeated (a duplicate of line 3, column 1)"},
        {HEAD "---\ngengine: 1\n", "5:1:", "a second document"},
        {HEAD "nodes: [\n", "5:1:", "invalid YAML"},
        {HEAD "nodes: *gone\n", "4:8:", "the alias '*gone' has no anchor"},
        {HEAD "nodes: &self [*self]\n", "4:15:", "the alias '*self' has no anchor"},
        {HEAD "nodes: !!python/object []\n", "4:8:", "has no meaning here"},
        {HEAD "# caf\xe9 au lait\n", "4:", "save the file as UTF-8"},
        {HEAD "\"x-\\0\": 1\n", "4:1:", "NUL"},
        {HEAD "x-a: {<<: 1}\n", "4:11:", "what '<<' merges must be a mapping"},
        {HEAD "nodes:\xc2\xa0[]\n", "", "line 4 has a no-break space"},
        {"```yaml\n" HEAD "```\n", "1:1:", "line 1 has a Markdown fence"},
        {HEAD "constants: {y: \u22121}\n", "4:16:", "line 4 has a typeset minus"},
        {HEAD "[a]: 1\n", "4:1:", "a key must be text"},
        {0}});
}

#define STATE(text) NODE("op: Neg, in: x, out: y") "state:\n  " text "\n"

Test(errors, of_state) {
    check((const mistake[]){
        {HEAD "state: [s]\n", "4:8:", "a mapping by name"},
        {STATE("s: 0"), "7:6:", "like {type: float32, value: 0, next: y}"},
        {STATE("s: {value: 0.5}"), "7:3:", "the state 's' needs a 'next'"},
        {STATE("s: {value: 0.5, nxt: y}"), "7:19:", "did you mean 'next'?"},
        {STATE("s: {value: 0.5, next: z}"), "7:25:", "undefined value 'z'"},
        {STATE("s: {type: float32, next: y}"), "7:6:", "one of 'value', 'file' and 'weight'"},
        {STATE("s: {value: 0, next: y}"), "7:3:", "'s' is int64, but its next value is float32"},
        {STATE("x: {value: 0.5, next: y}"), "7:3:", "'x' is both a state and an input"},
        {STATE("y: {value: 0.5, next: x}"), "5:5:", "two producers, this node and a state"},
        {STATE("s: {value: 0.5, next: y}") "constants: {s: 1}", "7:3:", "a state and a constant"},
        {HEAD "nodes: [{op: Partial, graph: g, out: p}, {op: Neg, in: x, out: y}]\n"
              "state: {s: {value: 0, next: p}}\nsubgraphs: {g: {outputs: []}}",
         "5:29:", "the next value of 's' is a partial"},
        {0}});
}

Test(errors, of_sections) {
    check((const mistake[]){
        {"", "", "the file is empty"},
        {"outputs: [y]\n", "1:1:", "lacks the line 'gengine: 1'"},
        {"gengine: 2\n", "1:10:", "format version 2"},
        {HEAD "node: []\n", "4:1:", "did you mean 'nodes'?"},
        {HEAD "zebra: []\n", "4:1:", "it takes gengine, weights"},
        {HEAD "nodes: {op: Relu}\n", "4:8:", "with '- ' before each node"},
        {HEAD "opset: 0\n", "4:8:", "an ONNX version such as 21"},
        {HEAD "subgraphs: [a]\n", "4:12:", "a mapping by name"},
        {HEAD "constants: [a]\n", "4:12:", "a mapping by name"},
        {HEAD "constants: {x: 1}\n", "2:10:", "both an input and a constant"},
        {"gengine: 1\ninputs: [x]\n", "2:10:", "needs a type"},
        {"gengine: 1\ninputs: {x: float}\n", "2:13:", "the types are float32, uint8"},
        {"gengine: 1\ninputs: {x: {type: int8, shape: [-2]}}\n", "2:34:", "cannot be negative"},
        {"gengine: 1\ninputs: {x: {type: int8, shape: 3}}\n", "2:33:", "a list such as [1, 3]"},
        {"gengine: 1\ninputs: [{x: int8}, {x: int8}]\n", "2:22:", "the input 'x' is repeated"},
        {"gengine: 1\ninputs: {x: {shape: [3], default: [1, 2]}}\n", "2:35:", "int64[2], but"},
        {"gengine: 1\ninputs: {x: int8}\n", "1:1:", "the graph has no outputs"},
        {"gengine: 1\noutputs: [{value: y}]\n", "2:11:", "the output has no 'name'"},
        {0}});
}

Test(errors, of_nodes) {
    check((const mistake[]){
        {NODE("op: Rellu, in: x, out: y"), "5:10:", "did you mean 'Relu'?"},
        {NODE("op: relu, in: x, out: y"), "5:10:", "letter case matters"},
        {NODE("in: x, out: y"), "5:5:", "the node has no 'op'"},
        {NODE("op: Relu@new, in: x, out: y"), "5:10:", "an opset must be a number"},
        {NODE("op: Softmax, in: x, out: y, axsi: 0"), "5:34:", "did you mean 'axis'?"},
        {NODE("op: Softmax, in: x, out: y, zebra: 0"), "5:34:", "it has axis"},
        {NODE("op: Softmax, in: x, out: y, axis: 0.5"), "5:40:", "axis is 0.5, which int64"},
        {NODE("op: Elu, in: x, out: y, alpha: '0,5'"), "5:37:", "alpha must be a number"},
        {NODE("op: Add, in: x, z, out: y"), "5:22:", "put that in [brackets]"},
        {NODE("op: Add, in: [x, xx], out: y"), "5:23:", "undefined value 'xx'"},
        {NODE("op: Add, in: [x, y], out: y"), "5:5:", "cycle"},
        {NODE("op: Relu, in: x, out: x"), "5:5:", "two producers"},
        {NODE("op: Relu, in: x, out: y") "constants: {y: 1}\n", "5:28:", "two producers"},
        {NODE("op: Add, in: [x, c], out: y") "constants: {c: 1}\n", "5:5:", "int64"},
        {NODE("op: Add, in: [x, c], out: y") "constants: {c: [1.0, 2, 3]}\n", "5:5:", "[3]"},
        {NODE("op: Call, graph: bdy, out: y") "subgraphs: {body: {outputs: []}}\n",
         "5:23:", "did you mean 'body'?"},
        {NODE("op: Call, in: body, out: y") "subgraphs: {body: {outputs: []}}\n",
         "5:20:", "write 'graph: body'"},
        {HEAD "nodes: [Relu]\n", "4:9:", "a node must be like {op: Relu"},
        {0}});
}

Test(errors, of_constants) {
    check((const mistake[]){
        {CONSTANT("[[1, 2], [3]]"), "5:15:", "ragged"},
        {CONSTANT("[1, [2]]"), "5:10:", "an element must be a number"},
        {CONSTANT("{type: uint8, value: [1, 256]}"), "5:31:", "256, which uint8 cannot hold"},
        {CONSTANT("{shape: [2, 2], value: [1, 2, 3]}"), "5:6:", "int64[3], but int64[2, 2]"},
        {CONSTANT("{type: float32}"), "5:6:", "needs one of 'value', 'file' and 'weight'"},
        {CONSTANT("{file: absent.npy}"), "5:13:", "cannot read 'absent.npy'"},
        {CONSTANT("{file: /dev/null}"), "5:13:", "outside the model's folder"},
        {CONSTANT("{weight: w}"), "5:15:", "the weights have no tensor 'w'"},
        {HEAD "weights: absent.safetensors\n", "4:10:", "or give them by --weights"},
        {0}});
}
