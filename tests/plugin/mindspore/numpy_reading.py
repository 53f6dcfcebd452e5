"""As much of MindSpore as a random program uses, in numpy: it runs the same source one line after another.

It shares memory as graph mode does on the CPU. There `mint` gives views, while indexing and a tensor's methods give
copies. A reshape, and a view that is returned, are one or the other depending on the rest of the graph. So there are
two readings: one in which they share memory, and one in which they are copied.
"""

import operator
from types import SimpleNamespace

import numpy as np


def _data(x):
    return x.data if isinstance(x, Tensor) else x


def _viewing(function):
    def apply(*arguments, **named):
        result = function(*map(_data, arguments), **named)
        return [Tensor(part) for part in result] if isinstance(result, list) else Tensor(result)

    return apply


def _copying(function):
    def copied(*arguments, **named):
        result = function(*arguments, **named)
        return (
            [np.array(part, order="C") for part in result] if isinstance(result, list) else np.array(result, order="C")
        )

    return _viewing(copied)


def _in_place(function):
    def update(target, x):
        result = np.array(function(target.data, _data(x)))
        if np.broadcast_shapes(result.shape, target.shape) != target.shape:
            raise ValueError("the value is larger than its target")
        target.data[...] = result
        return target

    return update


def _reshaping(function):
    return lambda *arguments: (_viewing if Tensor.shares_if_in_doubt else _copying)(function)(*arguments)


def _reducing(function):
    return _copying(lambda x, axis, keepdim=False: function(x, axis, keepdims=keepdim))


def _narrow(x, axis, start, length):
    return x[(slice(None),) * axis + (slice(start, start + length),)]


def _unstack(x, axis):
    return list(np.moveaxis(x, axis, 0))


def _split(x, size, axis):
    return np.split(x, range(size, x.shape[axis], size), axis)


class Tensor:
    shares_if_in_doubt = True

    def __init__(self, data):
        self.data = np.asarray(data)
        if self.data.dtype == np.float64:  # numpy 1 widens the product of a number and an array without axes.
            self.data = self.data.astype(np.float32)

    shape = property(lambda self: self.data.shape)
    T = property(_copying(np.transpose))

    __add__, __sub__ = _copying(operator.add), _copying(operator.sub)
    __mul__, __truediv__ = _copying(operator.mul), _copying(operator.truediv)
    __neg__, __gt__, __getitem__ = _copying(operator.neg), _copying(operator.gt), _copying(operator.getitem)
    abs, clamp, copy, astype = _copying(np.abs), _copying(np.clip), _copying(np.copy), _copying(np.ndarray.astype)
    sum, mean, amax = _reducing(np.sum), _reducing(np.mean), _reducing(np.max)
    transpose, swapaxes, squeeze = _copying(np.transpose), _copying(np.swapaxes), _copying(np.squeeze)
    broadcast_to, narrow, chunk = _copying(np.broadcast_to), _copying(_narrow), _copying(np.split)
    reshape = view = _reshaping(np.reshape)
    expand_dims = _reshaping(np.expand_dims)

    __iadd__ = add_ = _in_place(operator.add)
    __imul__ = mul_ = _in_place(operator.mul)
    __itruediv__ = div_ = _in_place(operator.truediv)
    __isub__ = _in_place(operator.sub)
    copy_ = _in_place(lambda _, x: x)

    def __setitem__(self, index, x):
        """Only a parameter is written in place. Any other name gets a new tensor."""
        if not isinstance(self, Parameter):
            self.data = self.data.copy()
        self.data[index] = np.array(_data(x))

    def asnumpy(self):
        return self.data


class Parameter(Tensor):
    def __init__(self, tensor, name):
        super().__init__(tensor.data)


class Cell:
    def __call__(self, *inputs):
        results = self.construct(*(Tensor(x.data) for x in inputs))
        return [x if Tensor.shares_if_in_doubt and not isinstance(x, Parameter) else x.copy() for x in results]

    def __setattr__(self, name, value):
        if isinstance(vars(self).get(name), Parameter):
            vars(self)[name].copy_(value)
        else:
            vars(self)[name] = value

    def set_inputs(self, *_):
        pass


class Momentum:
    def __init__(self, weights, learning_rate, momentum):
        (self.weight,), self.rate, self.momentum, self.velocity = weights, learning_rate, momentum, 0

    def __call__(self, gradients):
        self.velocity = self.velocity * self.momentum + gradients[0].data
        self.weight.data -= self.rate * self.velocity


class Adagrad:
    def __init__(self, weights, squares, learning_rate):
        (self.weight,), self.squares, self.rate = weights, squares, learning_rate

    def __call__(self, gradients):
        self.squares = self.squares + gradients[0].data ** 2
        self.weight.data -= self.rate * gradients[0].data / np.sqrt(self.squares)


class RMSProp(Momentum):
    def __init__(self, weights, learning_rate, decay, momentum):
        super().__init__(weights, learning_rate, momentum)
        self.decay, self.scale = decay, 1

    def __call__(self, gradients):
        self.scale = self.decay * self.scale + (1 - self.decay) * gradients[0].data ** 2
        super().__call__([Tensor(gradients[0].data / np.sqrt(self.scale))])


class Adam:
    def __init__(self, weights, learning_rate, beta1, beta2, eps):
        (self.weight,), self.rate, self.beta1, self.beta2, self.eps = weights, learning_rate, beta1, beta2, eps
        self.steps = self.mean = self.scale = 0

    def __call__(self, gradients):
        self.steps += 1
        self.mean = self.beta1 * self.mean + (1 - self.beta1) * gradients[0].data
        self.weight.data -= self.rate / (1 - self.beta1**self.steps) * self.mean / self.divisor(gradients[0].data)

    def divisor(self, gradient):
        self.scale = self.beta2 * self.scale + (1 - self.beta2) * gradient**2
        return (np.sqrt(self.scale) + self.eps) / (1 - self.beta2**self.steps) ** 0.5


class AdaMax(Adam):
    def divisor(self, gradient):
        self.scale = np.maximum(self.beta2 * self.scale, abs(gradient))
        return self.scale + self.eps


def _layer_norm(_shape, epsilon):
    return _copying(lambda x: (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + epsilon))


def _pairs(image):
    return np.lib.stride_tricks.sliding_window_view(image, 2, -1)


def _convolve(image, filters, groups):
    """With windows of 1 by 2, densely or depthwise."""
    if groups == 1:
        return np.einsum("nchwk,fck->nfhw", _pairs(image), filters[:, :, 0])
    return np.einsum("nchwk,ck->nchw", _pairs(image), filters[:, 0, 0])


def _pad(x, ends, value):
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [ends], constant_values=value)


def modules(*, shares_if_in_doubt=True):
    """The names that a program imports. The choice holds until the next call."""
    Tensor.shares_if_in_doubt = shares_if_in_doubt
    return {
        "np": np,
        "ms": SimpleNamespace(Tensor=Tensor, Parameter=Parameter, jit=lambda function: function, float32=np.float32),
        "nn": SimpleNamespace(
            Cell=Cell,
            Momentum=Momentum,
            Adagrad=Adagrad,
            RMSProp=RMSProp,
            Adam=Adam,
            AdaMax=AdaMax,
            LayerNorm=_layer_norm,
        ),
        "mint": SimpleNamespace(
            transpose=_viewing(np.swapaxes),
            permute=_viewing(np.transpose),
            unsqueeze=_viewing(np.expand_dims),
            broadcast_to=_viewing(np.broadcast_to),
            narrow=_viewing(_narrow),
            select=_viewing(lambda x, axis, index: np.moveaxis(x, axis, 0)[index, ...]),
            chunk=_viewing(np.split),
            split=_viewing(_split),
        ),
        "ops": SimpleNamespace(
            assign=Tensor.copy_,
            assign_add=Tensor.add_,
            assign_sub=Tensor.__isub__,
            Identity=lambda: Tensor.copy,
            maximum=_copying(np.maximum),
            relu=_copying(lambda x: np.maximum(x, 0)),
            where=_copying(np.where),
            matmul=_copying(np.matmul),
            concat=_copying(lambda parts, axis: np.concatenate([part.data for part in parts], axis)),
            split=_copying(_split),
            unstack=_copying(_unstack),
            cumsum=_copying(np.cumsum),
            stack=_copying(lambda parts, axis: np.stack([part.data for part in parts], axis)),
            max=_copying(lambda x, axis: [x.max(axis), x.argmax(axis)]),
            gather=_copying(lambda x, indices, axis: np.take(x, indices.astype(int), axis)),
            pad=lambda x, ends, value: _copying(_pad)(x, ends, value),
            conv2d=lambda image, filters, groups: _copying(_convolve)(image, filters, groups),
            MaxPool=lambda _: _copying(lambda image: _pairs(image).max(-1)),
            flip=_copying(np.flip),
            cummax=_copying(lambda x, axis: [np.maximum.accumulate(x, axis)]),
            sort=_copying(lambda x, axis: [np.sort(x, axis), np.argsort(x, axis)]),
        ),
    }


def load(source, **options):
    names = modules(**options)
    exec(source, names)
    return SimpleNamespace(**names)
