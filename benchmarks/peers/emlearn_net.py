"""Has emlearn write C for the tanh network in an .npz file. It has one style for regressors."""

import json
import sys

import emlearn
import numpy as np
from emlearn.net import c_generate_net_loadable

if __name__ == "__main__":
    arrays = list(np.load(sys.argv[1]).values())
    weights, biases = arrays[::2], arrays[1::2]
    activations = ["tanh"] * (len(weights) - 1) + ["identity"]
    source = c_generate_net_loadable(activations, weights, biases, "net")
    print(json.dumps({"headers": emlearn.includedir, "source": source}))
