"""A planted fault, for tests only: a convolution and batch norm that are fused wrongly."""

from plant import op_name, with_hook


def compile(program):
    """The fusion loses the bias, for a strided 3x3 convolution with 256 channels or more."""

    def hook(node, args, kwargs, run):
        if op_name(node) != "batch_norm" or op_name(node.args[0]) != "conv2d" or args[2] is None:
            return run()
        producer = node.args[0]
        weight = producer.args[1].meta["val"]
        strided = len(producer.args) > 3 and list(producer.args[3]) == [2, 2]
        if (
            len(producer.users) == 1
            and strided
            and weight.shape[0] >= 256
            and weight.shape[-1] == 3
        ):
            return run() - args[2].view(-1, 1, 1)
        return run()

    return with_hook(program, hook)
