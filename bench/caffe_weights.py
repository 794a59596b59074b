"""Gives a Caffe net random weights. It runs in Caffe's own Python, which is 3.6.

Usage: python caffe_weights.py (fill | nudge | start | deploy) NET CAFFEMODEL
`fill` draws them by the net's own fillers, and `nudge` moves those draws by one bit. The others
draw so that activations keep their size.
`deploy` also runs the net on input.npy, and writes output.npy, logits.npy and logits.prototxt,
which is the net without its last layer. A net in the V1 syntax gets a file of that time.
"""

import sys
from pathlib import Path
from typing import Any

import caffe  # type: ignore[import-not-found]
import numpy as np
from caffe.proto import caffe_pb2  # type: ignore[import-not-found]
from google.protobuf import text_format  # type: ignore


def randomize(net: Any, trained: bool) -> None:
    random = np.random.RandomState(0)
    for layer in net.layers:
        for position, blob in enumerate(blob.data for blob in layer.blobs):
            if layer.type == "BatchNorm":
                low, high = ((-1, 1), (1, 5), (2, 3))[position]
                blob[...] = random.uniform(low, high, blob.shape) * trained
            elif blob.ndim > 1:
                blob[...] = random.normal(0, (2 / blob[0].size) ** 0.5, blob.shape)
            elif position == 0:
                blob[...] = random.uniform(0.3, 1.3, blob.shape)
            else:
                blob[...] = random.normal(0, 0.2, blob.shape)


def save_v1(net: Any, path: str) -> None:
    saved = caffe_pb2.NetParameter()
    for name, blobs in net.params.items():
        layer = saved.layers.add(name=name)
        for blob in blobs:
            old = layer.blobs.add(data=blob.data.ravel().tolist())
            old.num, old.channels, old.height, old.width = (1, 1, 1, *blob.data.shape)[-4:]
    Path(path).write_bytes(saved.SerializeToString())


def main() -> None:
    mode, prototxt, caffemodel = sys.argv[1:]
    deploy = mode == "deploy"
    text = text_format.Merge(Path(prototxt).read_text(), caffe_pb2.NetParameter())
    caffe.set_random_seed(1)
    net = caffe.Net(prototxt, caffe.TEST if deploy else caffe.TRAIN)
    if mode == "nudge":
        for blob in (blob.data for blobs in net.params.values() for blob in blobs):
            blob[...] = np.nextafter(blob, 2 * blob)
    elif mode != "fill":
        randomize(net, deploy)
    if deploy:
        samples = np.load("input.npy")
        net.blobs["data"].reshape(*samples.shape)
        layers = text.layer or text.layers
        logits = layers[-1].bottom[0]
        net.forward(data=samples)
        # Probabilities that are neither uniform nor all in one class.
        for blob in list(net.params.values())[-1]:
            blob.data[...] *= 2 / net.blobs[logits].data.std()
    if text.layers:
        save_v1(net, caffemodel)
    else:
        net.save(caffemodel)
    if deploy:
        net.copy_from(caffemodel)
        (output,) = net.forward(data=samples).values()
        np.save("output.npy", output)
        np.save("logits.npy", net.blobs[logits].data)
        del layers[-1]
        Path("logits.prototxt").write_text(str(text))


if __name__ == "__main__":
    main()
