"""A one-layer LightRNN in ONNX Runtime with int8 products, as a peer for single steps."""

import math
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

import lightkern as lk

MASKED = np.float32(-1e30)


class Graph:
    """Builds the graph that scores one word. With `fused_lstm` it uses ONNX's LSTM operator; without,
    it looks each symbol's input gates up, and spells the cell out."""

    def __init__(self, weights: dict[str, np.ndarray], fused_lstm: bool) -> None:
        self.weights, self.fused_lstm = weights, fused_lstm
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.size = weights["lstm0_recurrent"].shape[1]
        vectors = np.vstack([weights["input_rows"], weights["input_columns"]])
        gates = vectors @ weights["lstm0_input"].T + weights["lstm0_bias"]
        self.by_symbol = self.constant((vectors if fused_lstm else gates)[:, None])

    def constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name

    def add(self, operator: str, *inputs: str, n_outputs: int = 1, **attributes: object) -> list[str]:
        outputs = [f"node{len(self.nodes)}_{index}" for index in range(n_outputs)]
        self.nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def one(self, operator: str, *inputs: str, **attributes: object) -> str:
        return self.add(operator, *inputs, **attributes)[0]

    def in_onnx_order(self, name: str) -> np.ndarray:
        input_gate, forget, candidate, output = np.split(self.weights[name], 4)
        return np.concatenate([input_gate, output, forget, candidate])[None]

    def read(self, symbol: str, hidden: str, cell: str) -> tuple[str, str]:
        looked_up = self.one("Gather", self.by_symbol, symbol)
        if self.fused_lstm:
            bias = self.in_onnx_order("lstm0_bias")
            matrices = [
                self.constant(self.in_onnx_order(name)) for name in ("lstm0_input", "lstm0_recurrent")
            ]
            inputs = (looked_up, *matrices, self.constant(np.hstack([bias, 0 * bias])), "", hidden, cell)
            _, hidden, cell = self.add("LSTM", *inputs, n_outputs=3, hidden_size=self.size)
            return hidden, cell
        gates = self.one("Add", self.times(hidden, "lstm0_recurrent"), looked_up)
        input_gate, forget, candidate, output = self.add("Split", gates, n_outputs=4, axis=2)
        kept = self.one("Mul", self.one("Sigmoid", forget), cell)
        added = self.one("Mul", self.one("Sigmoid", input_gate), self.one("Tanh", candidate))
        cell = self.one("Add", kept, added)
        return self.one("Mul", self.one("Sigmoid", output), self.one("Tanh", cell)), cell

    def times(self, inputs: str, name: str) -> str:
        return self.one("MatMul", inputs, self.constant(self.weights[name].T))

    def log_prob(self, hidden: str, vectors: str, bias: str, target: str) -> str:
        logits = self.one("Add", self.times(self.times(hidden, "projection"), vectors), bias)
        return self.one("Gather", self.one("LogSoftmax", logits, axis=2), target, axis=2)

    def session(self, indexes: list[str], outputs: list[str]) -> onnxruntime.InferenceSession:
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, [1]) for name in indexes]
        for name in ("hidden", "cell"):
            inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1, self.size]))
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1, None]) for name in outputs]
        graph = helper.make_graph(self.nodes, "word", inputs, results, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "word.onnx"
            quantize_dynamic(
                model,
                path,
                op_types_to_quantize=["MatMul", "LSTM"],
                per_channel=True,
                weight_type=QuantType.QInt8,
            )
            return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


class OnnxScorer:
    """One call of ONNX Runtime for each word. The model must be tied, with word biases, as by default."""

    def __init__(self, model: lk.LightRNN, fused_lstm: bool) -> None:
        weights, table = model.get_weights(), model.table_
        n_dedicated = model.history_[0]["settings"]["dedicated_words"]
        row_bias = np.where((table >= 0).any(axis=1), weights["row_bias"], MASKED)
        cell_bias = np.where(table >= 0, weights["column_bias"] + weights["word_bias"][table], MASKED)

        def session(has_column: bool) -> onnxruntime.InferenceSession:
            graph = Graph(weights, fused_lstm)
            hidden, cell = graph.read("last", "hidden", "cell")
            log_prob = graph.log_prob(hidden, "input_rows", graph.constant(row_bias), "row")
            if not has_column:
                return graph.session(["last", "row"], [log_prob, hidden, cell])
            hidden, cell = graph.read("row", hidden, cell)
            bias = graph.one("Gather", graph.constant(cell_bias), "row")
            log_prob = graph.one("Add", log_prob, graph.log_prob(hidden, "input_columns", bias, "column"))
            return graph.session(["last", "row", "column"], [log_prob, hidden, cell])

        of_row, of_row_and_column = session(False), session(True)
        index = list(np.arange(sum(table.shape))[:, None])
        words = model.vocabulary_
        # For each word: its session, that session's targets, and the symbol that it leaves unread.
        self.steps = {}
        for row, column in np.argwhere(table >= 0).tolist():
            if row < n_dedicated:
                step = of_row, {"row": index[row]}, index[row]
            else:
                step = (
                    of_row_and_column,
                    {"row": index[row], "column": index[column]},
                    index[len(table) + column],
                )
            self.steps[words[table[row, column]]] = step
        self.zeros = np.zeros((1, 1, weights["lstm0_recurrent"].shape[1]), np.float32)

    def score(self, words: list[str]) -> float:
        """The log10 probability of known words, from the start of a sentence."""
        total, hidden, cell, last = 0.0, self.zeros, self.zeros, self.steps["</s>"][2]
        for word in words:
            session, targets, unread = self.steps[word]
            log_prob, hidden, cell = session.run(
                None, {"last": last, "hidden": hidden, "cell": cell, **targets}
            )
            total, last = total + log_prob.item(), unread
        return total / math.log(10)
