"""A text classifier under ONNX Runtime. Only exporting imports torch."""

import json
import logging

import numpy as np


def write(file, folder, form, rows):
    import torch

    model = torch.load(file, weights_only=False)
    if form == "huggingface":
        return [own.save_pretrained(folder) for own in (model.encoder.model, model.encoder.tokenizer)]
    export(model, folder)
    return form == "int8" and quantize(folder, rows)


def export(model, folder):
    import torch

    from plain.encoders import mean

    class Graph(torch.nn.Module):
        def forward(self, ids, mask):
            return self.head(mean(self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state, mask))

    graph, (head,) = Graph(), model.heads.values()
    graph.encoder, graph.head = model.encoder.model, head.linear
    example = torch.ones(2, 7, dtype=torch.long), torch.ones(2, 7, dtype=torch.long).triu()
    folder.mkdir(exist_ok=True)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    shapes = [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)] * 2
    torch.onnx.export(graph.eval(), example, folder / "model.onnx", dynamic_shapes=shapes, verbose=False)
    model.encoder.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "labels.json").write_text(json.dumps([head.name, head.labels]))
    wanted, found = graph(*example).detach(), Exported(folder).logits(*(own.numpy() for own in example))
    np.testing.assert_allclose(found, wanted, atol=1e-3)


def quantize(folder, frame):
    """Returns the accuracy before and after."""
    import onnx
    from onnxruntime.quantization import quantize_dynamic

    def accuracy():
        model = Exported(folder)
        return (frame[model.name].to_numpy() == [row[model.name] for row in model.predict(frame)]).mean()

    before, graph = accuracy(), onnx.load(folder / "model.onnx")
    del graph.graph.value_info[:]
    quantize_dynamic(graph, folder / "model.onnx", ["MatMul"], per_channel=True)
    return before, accuracy()


class Exported:
    def __init__(self, folder):
        from onnxruntime import InferenceSession
        from tokenizers import Tokenizer

        self.session = InferenceSession(str(folder / "model.onnx"))
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        self.name, self.labels = json.loads((folder / "labels.json").read_text())

    def logits(self, ids, mask):
        return self.session.run(None, {"ids": ids, "mask": mask})[0]

    def predict(self, data):
        texts = [row["text"] for row in data] if isinstance(data, list) else data["text"].to_list()
        rows, answers = [own.ids for own in self.tokenizer.encode_batch(texts)], {}
        order = sorted(range(len(rows)), key=lambda n: -len(rows[n]))
        for chosen in (order[start : start + 32] for start in range(0, len(order), 32)):
            ids = np.array([rows[n] + [0] * (len(rows[chosen[0]]) - len(rows[n])) for n in chosen])
            answers.update(zip(chosen, self.logits(ids, (ids > 0).astype(int)).argmax(1), strict=True))
        return [{self.name: self.labels[answers[n]]} for n in range(len(rows))]
