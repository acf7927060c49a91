"""MediaPipe's custom TFLite operators in NumPy, each on its stored options and its operands."""

import itertools

import numpy as np
from flatbuffers import flexbuffers

SAME, VALID = 1, 2


def pool_options(padding, window, strides=None, activation=0):
    """A TfLitePoolParams. `window` and `strides` are a height and a width."""
    return np.int32(
        [padding, *(strides or window)[::-1], *window[::-1], activation, -1, -1]
    ).tobytes()


def max_pool(options, x):
    padding, step_x, step_y, width, height, activation = np.frombuffer(options, np.int32)[:6]
    pads, sizes = [], []
    for size, window, step in ((x.shape[1], height, step_y), (x.shape[2], width, step_x)):
        sizes.append(len(range(0, size if padding == SAME else size - window + 1, step)))
        pads.append((max((sizes[-1] - 1) * step + window - size, 0) // 2, window))
    x = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=-np.inf)
    places = itertools.product(range(height), range(width))
    taps = np.stack([x[:, i::step_y, j::step_x][:, : sizes[0], : sizes[1]] for i, j in places])
    bounds = [(-np.inf, np.inf), (0, np.inf), (-1, 1), (0, 6)][activation]
    return [taps.max(0).clip(*bounds), taps.argmax(0) + 0.1]


def max_unpool(options, x, indices):
    width, height = np.frombuffer(options, np.int32)[3:5]
    y = np.zeros(np.multiply(x.shape, [1, height, width, 1]))
    batch, row, column, channel = np.indices(x.shape)
    down, across = np.divmod(indices.astype(int), width)
    y[batch, row * height + down, column * width + across, channel] = x
    return [y]


def resample(_, x, warp):
    """Weighs every pixel by its distance, so that nothing here floors or clamps."""
    across = np.maximum(1 - abs(warp[..., :1] - np.arange(x.shape[2])), 0)
    down = np.maximum(1 - abs(warp[..., 1:] - np.arange(x.shape[1])), 0)
    return [np.einsum("nijh,nijw,nhwc->nijc", down, across, x, optimize=True)]


def transform_tensor(options, x, matrix):
    options = flexbuffers.Loads(options)
    half = 0 if "output_size" in options else 0.5
    rows, columns = np.indices(
        options.get("output_size") or (options["output_height"], options["output_width"])
    )
    points = np.stack([columns + half, rows + half, 0 * rows, 0 * rows + 1], -1)
    warp = np.einsum("nab,ijb->nija", matrix.reshape(-1, 4, 4)[:, :2], points) - half
    is_inside = ((warp >= 0) & (warp <= np.array(x.shape[2:0:-1]) - 1)).all(-1, keepdims=True)
    return [resample(None, x, warp)[0] * is_inside]


def transform_landmarks(options, landmarks, matrix):
    options = flexbuffers.Loads(options) if options else {}
    dimensions = options.get("dimensions", 3) if landmarks.ndim == 4 else landmarks.shape[-1]
    points = landmarks.reshape(len(landmarks), -1, dimensions).astype(float)
    matrix = matrix.reshape(-1, 4, 4)
    shift = matrix[:, None, :2, 3] * options.get("scale", 1)
    points[..., :2] = points[..., :2] @ matrix[:, :2, :2].transpose(0, 2, 1) + shift
    return [points.reshape(landmarks.shape)]


def affine(scale=(1, 1), shift=(0, 0), angle=0):
    cos, sin = np.cos(angle), np.sin(angle)
    rows = [[cos, -sin, 0, shift[0]], [sin, cos, 0, shift[1]], [0, 0, 1, 0], [0, 0, 0, 1]]
    return np.array(rows) @ np.diag([*scale, 1, 1])


def crop_matrix(options, points):
    dx, dy = points[options["right_rotation_idx"]] - points[options["left_rotation_idx"]]
    if "subset" in options:
        subset, angle = options["subset"], -np.arctan(dy / dx)
    else:
        subset = options["subset_idxs"]
        angle = options["target_rotation_radians"] - np.arctan2(dy, dx)
    turn = affine(angle=angle)[:2, :2]
    turned = points[subset] @ turn.T
    size, centre = np.ptp(turned, axis=0), (turned.min(0) + turned.max(0)) / 2 @ turn
    if "subset" in options:  # by way of coordinates from -1 to 1
        half = (np.array(options["input_hw"][::-1]) - 1) / 2
        size = size * options["bbox_size_multiplier"] / options["landmarks_range"]
        box = affine(size, centre / options["landmarks_range"] * 2 - 1, -angle)
        to_relative = affine(2 / (np.array(options["output_hw"][::-1]) - 1), (-1, -1))
        return affine(half, half) @ box @ to_relative
    output = np.array([options["output_width"], options["output_height"]])
    scale = size * [options["scale_x"], options["scale_y"]] / output
    return affine(scale, centre, -angle) @ affine(shift=-output / 2)


def landmarks_to_matrix(options, landmarks):
    batch = landmarks.reshape(len(landmarks), -1, 3)[..., :2].astype(float)
    return [np.stack([crop_matrix(flexbuffers.Loads(options), points) for points in batch])]


def batch_norm(_, x, scale, offset, mean, variance):
    rows = x.reshape(-1, x.shape[-1]).astype(float)
    y = (x - rows.mean(0)) / np.sqrt(rows.var(0) + 0.001) * scale + offset
    mean = 0.999 * (mean if mean.size else 0) + 0.001 * rows.mean(0)
    variance = 0.999 * (variance if variance.size else 0) + 0.001 * rows.var(0, ddof=1)
    return [y, mean, variance, rows.mean(0), rows.var(0), np.zeros(1)]


OPERATORS = {
    "FusedBatchNormV3": batch_norm,
    "Landmarks2TransformMatrix": landmarks_to_matrix,
    "Landmarks2TransformMatrixV2": landmarks_to_matrix,
    "MaxPoolingWithArgmax2D": max_pool,
    "MaxUnpooling2D": max_unpool,
    "Resampler": resample,
    "TransformLandmarks": transform_landmarks,
    "TransformTensor": transform_tensor,
    "TransformTensorBilinear": transform_tensor,
}


def compute(name, options, operands):
    return [np.asarray(y, np.float32) for y in OPERATORS[name](options, *operands)]
