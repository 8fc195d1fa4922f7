"""`as_tensorflow` changes the whole interpreter, so each test has one of its own."""

import subprocess
import sys
import textwrap
from pathlib import Path


def run(program):
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(program)]
    root = Path(__file__).parents[2]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=root)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_every_form_of_import_gives_our_one_copy():
    run("""
        import importlib, importlib.util, logging, pickle
        import tinygrad_course as tg
        tg.as_tensorflow()
        tg.as_tensorflow()

        import tensorflow as tf
        import tensorflow.keras.backend as K
        from tensorflow import keras
        from tensorflow.keras import Sequential, layers
        from tensorflow.keras.activations import linear, relu, sigmoid
        from tensorflow.keras.layers import Dense, Input, LeakyReLU
        from tensorflow.keras.losses import MSE, BinaryCrossentropy, MeanSquaredError
        from tensorflow.keras.models import Sequential as Same
        from tensorflow.keras.optimizers import Adam
        from tensorflow.keras.optimizers.schedules import ExponentialDecay
        from tensorflow.keras.regularizers import L2, l2
        from keras.layers import Dense as Plain

        assert Dense is Plain is tg.Dense is tf.keras.layers.Dense is layers.Dense
        assert Sequential is Same is keras.Sequential and L2 is l2 and K is tg.keras.backend
        for name in "nn math linalg random autograph".split():
            assert importlib.import_module(f"tensorflow.{name}") is getattr(tf, name)
        assert layers.__spec__.name == "tinygrad_course.keras.layers"
        assert importlib.util.find_spec("tensorflow")
        assert type(pickle.loads(pickle.dumps(tf.Variable(1.0)))) is tf.Variable
        tf.autograph.set_verbosity(0)
        assert tf.get_logger() is logging.getLogger("tensorflow")
    """)


def test_the_long_name_works_alone_and_takes_no_other():
    run("""
        import sys
        from tinygrad_course.tensorflow.keras.layers import Dense
        import tinygrad_course as tg
        assert Dense is tg.Dense
        assert not {"tensorflow", "keras"} & set(sys.modules)
    """)


def test_importing_what_we_lack_says_so():
    printed = run("""
        import tinygrad_course as tg
        tg.as_tensorflow()
        for line in [
            "import tensorflow.python.framework",
            "from tensorflow import data",
            "from tensorflow.keras.layers import Conv2D",
            "from tensorflow.keras.datasets import mnist",
            "from tensorflow.keras.optimizers import adam",
        ]:
            try:
                exec(line)
            except ImportError as error:
                print(error)
    """)
    assert printed.count("does not support") == 5
    assert "Did you mean 'Adam'?" in printed


def test_it_refuses_once_the_real_one_is_imported():
    printed = run("""
        import sys, types
        real = sys.modules["tensorflow"] = types.ModuleType("tensorflow")
        import tinygrad_course as tg
        try:
            tg.as_tensorflow()
        except RuntimeError as error:
            print(error)
        assert sys.modules["tensorflow"] is real and "keras" not in sys.modules
    """)
    assert "Restart" in printed
