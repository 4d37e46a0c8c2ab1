"""The demo study: a made-up patient's CT and radiograph, with known measurements."""

from training.demo.study import DemoTruth, generate_study

__all__ = ["DemoTruth", "generate_study"]
