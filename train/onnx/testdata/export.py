"""Write the networks that the tests import, and rows with PyTorch's answers, into this folder."""

import csv

import torch
from torch import Tensor, nn


class TwoHeads(nn.Module):
    """Logarithmic inputs, a softmax head and a sigmoid head."""

    def __init__(self) -> None:
        super().__init__()
        self.shared = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Dropout(0.05), nn.Linear(8, 6, bias=False), nn.ReLU())
        self.kind, self.large = nn.Linear(6, 3), nn.Linear(6, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.shared((torch.log1p(x) - torch.tensor([5.0, 5.5, 4.5])) / 1.2)
        return self.kind(hidden).log_softmax(1), self.large(hidden).sigmoid()


class Quantised(nn.Module):
    """Two heads in PyTorch's own 8-bit form."""

    def __init__(self) -> None:
        super().__init__()
        self.enter, self.leave = torch.quantization.QuantStub(), torch.quantization.DeQuantStub()
        self.shared = nn.Sequential(nn.Linear(3, 8), nn.ReLU())
        self.kind, self.large = nn.Linear(8, 3), nn.Linear(8, 2)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.shared(self.enter(x / 250 - 2))
        return self.leave(self.kind(hidden)), self.leave(self.large(hidden))


def fit(network: nn.Module, rows: Tensor) -> nn.Module:
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(300):
        kind, large = network(rows)
        is_large = rows.sum(1) > 1500
        loss = nn.functional.cross_entropy(kind, rows.argmax(1))
        if large.shape[1] == 1:
            loss += nn.functional.binary_cross_entropy(large[:, 0], is_large.float())
        else:
            loss += nn.functional.cross_entropy(large, is_large.long())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return network.eval()


def quantise(network: nn.Module, rows: Tensor) -> nn.Module:
    torch.backends.quantized.engine = "qnnpack"
    network.qconfig = torch.quantization.get_default_qconfig("qnnpack")
    network = torch.quantization.prepare(network)
    network(rows)
    return torch.quantization.convert(network)


def main() -> None:
    torch.manual_seed(0)
    rows = torch.randint(1, 1000, (300, 3)).float()
    columns = {name: rows[:, i].long() for i, name in enumerate("abc")}
    for name, network in {"float": fit(TwoHeads(), rows), "quantised": quantise(fit(Quantised(), rows), rows)}.items():
        torch.onnx.export(network, rows[:1], f"{name}.onnx", output_names=["kind", "large"], opset_version=13)
        kind, large = network(rows)
        columns[f"{name}_kind"] = kind.argmax(1)
        columns[f"{name}_large"] = (large[:, 0] > 0.5).long() if large.shape[1] == 1 else large.argmax(1)
    torch.onnx.export(nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)), rows[:1], "tanh.onnx")
    with open("rows.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([list(columns), *zip(*(c.tolist() for c in columns.values()))])


if __name__ == "__main__":
    main()
