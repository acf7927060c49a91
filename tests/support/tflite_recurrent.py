"""Seeded TFLite models of one recurrent layer, and frames for them."""

import numpy as np
from tflite_builder import Model, constant, options, result, single, variable
from tflite_cases import RELU, TANH, Data


class Layers(Data):
    """With `hybrid`, float layers get int8 matrices. Options are passed on by their names."""

    def __init__(self, seed, batch=2, steps=3, features=3, cells=5, hybrid=False):
        super().__init__(seed)
        self.batch, self.steps, self.features, self.cells = batch, steps, features, cells
        self.hybrid = hybrid

    def frames(self, model, count=5):
        def like(feed):
            if feed.dtype == np.float32:
                return self.floats(*feed.shape)
            return self.q(feed.dtype, *feed.shape).data

        return [[like(feed) for feed in model.feeds] for _ in range(count)]

    def scale(self, around):
        return around * self.random.uniform(0.7, 1.4)

    def bytes(self, *shape, scale=0.005):
        return constant(self.integers(-127, 128, *shape, dtype=np.int8), self.scale(scale))

    def matrix(self, *shape):
        return self.bytes(*shape) if self.hybrid else self.floats(*shape) / 5

    def shape(self, settings, features=None):
        """Of the input: a sequence if the options say which way round."""
        if "timeMajor" not in settings:
            return self.batch, self.features
        axes = (self.steps, self.batch) if settings["timeMajor"] else (self.batch, self.steps)
        return *axes, features or self.features

    def rnn_operands(self, features):
        matrices = [self.matrix(self.cells, features), self.matrix(self.cells, self.cells)]
        return [*matrices, self.floats(self.cells) / 4, variable(self.batch, self.cells)]

    def rnn(self, **settings):
        name, kind = "RNN", "RNN"
        if "timeMajor" in settings:
            name, kind = "UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNN"
        operands = [self.x(*self.shape(settings)), *self.rnn_operands(self.features)]
        return single(name, operands, options(kind, **{"fusedActivationFunction": TANH} | settings))

    def bidirectional(self, kind, operands, auxiliary, weight_count, settings):
        """`auxiliary` is None, "weighted", or "backward" for the input of that direction."""
        operands = [self.x(*self.shape(settings)), *operands]
        operands.append(self.x(*self.shape(settings)) if auxiliary else None)
        for _ in range(weight_count):
            is_weighted = auxiliary == "weighted"
            operands.append(self.matrix(self.cells, self.features) if is_weighted else None)
        table = options(f"BidirectionalSequence{kind}", fusedActivationFunction=TANH, **settings)
        out = [result()] * (1 if settings.get("mergeOutputs") else 2)
        return single(f"BIDIRECTIONAL_SEQUENCE_{kind}", operands, table, out)

    def bidirectional_rnn(self, auxiliary=None, **settings):
        operands = self.rnn_operands(self.features) + self.rnn_operands(self.features)
        return self.bidirectional("RNN", operands, auxiliary, 2, settings)

    @staticmethod
    def gates(make, parts, count=4, part=None):
        """`parts` names what an LSTM has: coupled gates, peepholes, a projection, norms."""
        return [
            None if (part and part not in parts) or ("coupled" in parts and gate == 0) else make()
            for gate in range(count)
        ]

    def lstm_operands(self, parts):
        """The weights and the variables."""
        cells = self.cells
        size = cells - 1 if "projection" in parts else cells
        weights = self.gates(lambda: self.matrix(cells, self.features), parts)
        weights += self.gates(lambda: self.matrix(cells, size), parts)
        weights += self.gates(lambda: self.matrix(cells), parts, 3, "peepholes")
        weights += self.gates(lambda: self.floats(cells) / 2, parts)
        projection = [self.matrix(size, cells), self.floats(size) / 4]
        weights += projection if "projection" in parts else [None, None]
        return weights, [variable(self.batch, size), variable(self.batch, cells)]

    def finish_lstm(self, operands, settings, **more):
        name, kind = "LSTM", "LSTM"
        if "timeMajor" in settings:
            name, kind = "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM"
        table = options(kind, **{"fusedActivationFunction": TANH} | settings)
        return single(name, operands, table, **more)

    def lstm(self, *parts, **settings):
        weights, states = self.lstm_operands(parts)
        norms = self.gates(lambda: self.floats(self.cells) / 2, parts, part="norms")
        return self.finish_lstm(
            [self.x(*self.shape(settings)), *weights, *states, *norms], settings
        )

    def bidirectional_lstm(self, *parts, auxiliary=None, **settings):
        forward, backward = self.lstm_operands(parts), self.lstm_operands(parts)
        operands = forward[0] + backward[0] + forward[1] + backward[1]
        return self.bidirectional("LSTM", operands, auxiliary, 8, settings)

    def integer_lstm(self, *parts, cell_bits=4, **settings):
        def shorts(scale):
            return constant(self.integers(-32767, 32768, cells, dtype=np.int16), self.scale(scale))

        def bias(size):
            return constant(self.integers(-4000, 4000, size), 1e-4)

        cells, projects = self.cells, "projection" in parts
        # With peepholes, LiteRT is right only if the output is as wide as the cell.
        size = cells - 1 if projects and "peepholes" not in parts else cells
        output = {"scale": self.scale(0.008), "zero_point": int(self.integers(-9, 9))}
        hidden = {"scale": self.scale(0.008), "zero_point": 5} if projects else output
        operands = [self.q(np.int8, *self.shape(settings), scale=self.scale(0.03))]
        operands += self.gates(lambda: self.bytes(cells, self.features), parts)
        operands += self.gates(lambda: self.bytes(cells, size), parts)
        operands += self.gates(lambda: shorts(2e-5), parts, 3, "peepholes")
        operands += self.gates(lambda: bias(cells), parts)
        operands += [self.bytes(size, cells), bias(size)] if projects else [None, None]
        operands += [
            variable(self.batch, size, dtype=np.int8, **output),
            variable(self.batch, cells, dtype=np.int16, scale=2.0 ** (cell_bits - 15)),
            *self.gates(lambda: shorts(4e-5), parts, part="norms"),
        ]
        sums = [result(np.int16, self.scale(4e-4), shape=[0]) for _ in range(4)]
        intermediates = [*sums, result(np.int8, shape=[0], **hidden)]
        out = result(np.int8, **output)
        return self.finish_lstm(operands, settings, out=out, intermediates=intermediates)

    def basic_lstm(self, quantized=False):
        batch, cells, width = self.batch, self.cells, self.features + self.cells
        if quantized:
            byte = {"dtype": np.uint8, "scale": 1 / 128, "zero_point": 128}
            cell = {"dtype": np.int16, "scale": 2.0**-11}
            x = self.q(np.uint8, batch, self.features, scale=1 / 128, offset=0)
            weights = constant(self.integers(0, 256, 4 * cells, width, dtype=np.uint8), 0.008, 120)
            bias = constant(self.integers(-9000, 9000, 4 * cells), 0.008 / 128)
            sums = result(np.int16, 2.0**-12)
        else:
            byte, cell, sums = {}, {}, result()
            x = self.x(batch, self.features)
            weights, bias = self.matrix(4 * cells, width), self.floats(4 * cells)
        operands = [
            x,
            variable(batch, cells, **byte),
            weights,
            bias,
            variable(batch, cells, **cell),
        ]
        model = Model()
        table = options("LSTM", fusedActivationFunction=TANH, kernelType=1)
        out = [result(**byte), result(**cell), result(**byte), sums]
        outputs = model.op("LSTM", operands, table, out)
        return model.returns(outputs[:1] if quantized else outputs)

    def svdf(self, rank=2, memory=4, biased=True, **settings):
        filters = rank * self.cells
        operands = [self.x(self.batch, self.features), self.matrix(filters, self.features)]
        operands += [self.matrix(filters, memory), self.floats(self.cells) if biased else None]
        operands.append(variable(self.batch, filters * memory))
        return single("SVDF", operands, options("SVDF", rank=rank, **settings))

    def integer_svdf(self, rank=2, memory=4):
        filters = rank * self.cells
        operands = [
            self.q(np.int8, self.batch, self.features),
            self.bytes(filters, self.features),
            constant(self.integers(-512, 512, filters, memory, dtype=np.int16), 0.001),
            constant(self.integers(-90000, 90000, self.cells), 4e-7),
            variable(self.batch, filters * memory, dtype=np.int16, scale=4e-4),
        ]
        table = options("SVDF", rank=rank, fusedActivationFunction=RELU)
        return single("SVDF", operands, table, result(np.int8, 0.07, -20))


def declare_input(model, **fields):
    """Changes the first input's table, as with a shapeSignature."""
    vars(model.table.tensors[model.table.inputs[0]]).update(fields)
    return model
