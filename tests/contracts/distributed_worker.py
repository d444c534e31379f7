"""Trains under a strategy, and prints how far its gradients and weights are from those of one device."""

import sys

import tensorflow as tf

import tf_warp_ops as ops


def make_strategy(name):
    if name == "workers":
        tf.config.set_visible_devices([], "GPU")
        return tf.distribute.MultiWorkerMirroredStrategy()
    kind = "GPU" if tf.config.list_physical_devices("GPU") else "CPU"
    half = tf.config.LogicalDeviceConfiguration(memory_limit=512 if kind == "GPU" else None)
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices(kind)[0], [half, half])
    return tf.distribute.MirroredStrategy([f"{kind}:0", f"{kind}:1"], tf.distribute.ReductionToOneDevice())


def gradient(weights, images):
    with tf.GradientTape() as tape:
        tape.watch(weights)
        features = ops.pad(ops.resize(images * weights, (9, 9)), [[0, 0], [1, 1], [1, 1], [0, 0]], "edge")
        loss = tf.reduce_sum(ops.correlation(features, ops.warp(features, features), 1) ** 2) / 1000
    return tape.gradient(loss, weights)


def main():
    strategy = make_strategy(sys.argv[1])
    assert strategy.num_replicas_in_sync == 2
    images, start = tf.random.stateless_normal([4, 6, 6, 2], (1, 2)), tf.constant([0.7, 1.3])
    halves = strategy.experimental_distribute_values_from_function(
        lambda at: tf.split(images, 2)[at.replica_id_in_sync_group]
    )
    alone = tf.Variable(start)
    with strategy.scope():
        shared = tf.Variable(start)
    compiled = tf.function(gradient, jit_compile=ops.build_info()["xla"])

    @tf.function
    def step(halves):
        total = strategy.reduce(
            "sum", strategy.run(lambda half: compiled(shared.read_value(), half), (halves,)), axis=None
        )
        shared.assign_sub(0.1 * total)
        return total

    for _ in range(3):
        expected = gradient(alone, images)
        alone.assign_sub(0.1 * expected)
        print(
            float(tf.norm(step(halves) - expected) / tf.norm(expected)),
            float(tf.norm(shared - alone) / tf.norm(alone - start)),
        )


if __name__ == "__main__":
    main()
