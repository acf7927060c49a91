"""Collects whole models, with ONNX Runtime's results, as cases for one `gengine check`."""

import numpy as np
from batch import declare
from contrib_nodes import session
from harness import check_all_modes, gengine, write_case
from onnx import helper

ML = "ai.onnx.ml"


def node_model(op, inputs, outputs=1, opset=3, **attributes):
    """One node, whose op may start with its domain. The inputs' dimensions are left open."""
    domain, _, name = op.rpartition(".")
    ports = [declare(f"x{index}", array) for index, array in enumerate(inputs)]
    for port in ports:
        for dimension in port.type.tensor_type.shape.dim:
            dimension.Clear()
    results = [helper.make_empty_tensor_value_info(f"y{index}") for index in range(outputs)]
    names = [[port.name for port in each] for each in (ports, results)]
    node = helper.make_node(name, *names, domain=domain, **attributes)
    imports = [helper.make_opsetid(*each) for each in [("", 21), (ML, opset), ("com.microsoft", 1)]]
    graph = helper.make_graph([node], name, ports, results)
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def runtime_outputs(model, inputs):
    """ZipMap's list of dicts becomes a matrix, with its columns in the order of the labels."""
    runner = session(model)
    names = [port.name for port in runner.get_inputs()]
    outputs = runner.run(None, dict(zip(names, inputs, strict=True)))
    for index, output in enumerate(outputs):
        if isinstance(output, list):
            (node,) = (each for each in model.graph.node if each.op_type == "ZipMap")
            labels = [s.decode() for s in node.attribute[0].strings] or node.attribute[0].ints
            outputs[index] = np.float32([[row[label] for label in labels] for row in output])
    return outputs


class RuntimeCases:
    def __init__(self, folder, tolerance=1e-5):
        self.folder, self.tolerance, self.count = folder, tolerance, 0

    def expect(self, name, model, *data_sets):
        """Each data set is a list of inputs and a list of outputs."""
        self.count += 1
        case = self.folder / "cases" / f"{self.count}_{name}"
        return write_case(case, model, data_sets, self.tolerance, self.tolerance)

    def like_runtime(self, name, model, *input_lists):
        self.expect(name, model, *[(each, runtime_outputs(model, each)) for each in input_lists])

    def node(self, op, inputs, outputs=1, **attributes):
        """`outputs` is their number, for those of ONNX Runtime, or else a list of arrays."""
        if isinstance(outputs, int):
            self.like_runtime(op, node_model(op, inputs, outputs, **attributes), inputs)
        else:
            self.expect(op, node_model(op, inputs, len(outputs), **attributes), (inputs, outputs))

    def check(self):
        check_all_modes(self.folder / "cases")

    def refusal(self, op, inputs, outputs=1, **attributes):
        """What the command says of a node that must not load or run."""
        model = node_model(op, inputs, outputs, **attributes)
        case = write_case(self.folder / "refused", model, [(inputs, [np.zeros(1)] * outputs)])
        return gengine("check", case, status=1).stdout
