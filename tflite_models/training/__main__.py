"""The one command that makes the shipped network."""

from pathlib import Path

import click

from tflite_models.training.simulate import STEP, simulate

_CALIBRATION_PLOTS = 2000


@click.command()
@click.option("--plots", default=10_000_000, show_default=True, help="Plots to simulate.")
@click.option("--epochs", default=9, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--output", type=Path, default=Path(__file__).parents[1] / "vss.tflite")
def main(plots: int, epochs: int, seed: int, output: Path) -> None:
    """Simulate residual plots, train the network on them, and write it as an int8 .tflite."""
    click.echo(f"Simulating {plots:,} plots")
    simulated = simulate(plots, seed)

    # Only now: TensorFlow's threads don't survive the simulator's fork.
    from tflite_models.training.export import export
    from tflite_models.training.train import live_units, train

    model = train(simulated, epochs, seed)
    calibration = simulated.rasters[:: len(simulated.d) // _CALIBRATION_PLOTS] * STEP
    click.echo(f"Live units: {', '.join(live_units(model, calibration))}")
    output.write_bytes(export(model, calibration))
    click.echo(f"Wrote {output} ({output.stat().st_size:,} bytes)")


if __name__ == "__main__":
    main()
