import lightning
import torch
import torchmetrics


class Regression(lightning.LightningModule):
    def __init__(self, rate):
        super().__init__()
        self.rate = rate
        self.line = torch.nn.Linear(3, 1)
        self.error = torchmetrics.MeanSquaredError()

    def training_step(self, batch):
        loss = self.error(self.line(batch), batch.sum(1, keepdim=True))
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), self.rate)


def main():
    print(Regression(0.1))
