"""The commands and their options."""

import contextlib
import enum
import importlib.util
import io
import platform
import re
import statistics
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from lanewise import __version__, ir, runtime, targets
from lanewise.cli import arrays, functions, timing
from lanewise.graph import Runtime
from lanewise.graph.recipe import USER_ERRORS, Input
from lanewise.ir import Array
from lanewise.jitted import Jitted

app = typer.Typer(
    help="Run ONNX models and NumPy functions as fused, vectorised, threaded machine code, or export them to C.",
    epilog="Exit status: 0 on success, 1 if the model, an input or a file is refused, 2 for a wrong command line.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class PrecisionChoice(enum.StrEnum):
    accurate = "accurate"
    fast = "fast"

    @property
    def literal(self) -> ir.Precision:
        return "fast" if self is PrecisionChoice.fast else "accurate"


Model = Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="The model. External data must lie in its folder.")]
Subject = Annotated[
    str, typer.Argument(metavar="MODEL.onnx|FILE.py:FUNCTION", help="A model, or a NumPy function. The file is run.")
]
Declarations = Annotated[
    list[str] | None,
    typer.Option("--input", "-i", metavar="NAME:SHAPE:DTYPE", help="A function's input, such as x:h,w,3:uint8."),
]
AnyInputs = Annotated[
    list[str] | None,
    typer.Option("--input", "-i", help="NAME=FILE.npy, FILE.npz, or for a function also NAME:SHAPE:DTYPE."),
]
Inputs = Annotated[
    list[str] | None,
    typer.Option("--input", "-i", metavar="NAME=FILE.npy", help="An input, or FILE.npz for several. May be repeated."),
]
Sizes = Annotated[
    list[str] | None,
    typer.Option("--size", metavar="NAME=N", help=f"A named size of made-up inputs; {arrays.DEFAULT_SIZE} by default."),
]
Precision = Annotated[PrecisionChoice, typer.Option(help="'fast' allows errors of up to 8 ULP.")]
Threads = Annotated[int | None, typer.Option(min=1, help="The most threads to use; by default, one for each CPU.")]


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        typer.echo(f"lanewise {__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe's encoding lacks most of what a name may hold
        sys.stdout.reconfigure(errors="backslashreplace")


@app.command()
def run(
    model: Model,
    inputs: Inputs = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.npz", help="Where to save the outputs, by name.")
    ] = None,
    precision: Precision = PrecisionChoice.accurate,
    threads: Threads = None,
) -> None:
    """Run a model, list its outputs and save them.

    Example: lanewise run model.onnx --input x=x.npy --output out.npz
    """
    if output is not None and not arrays.is_archive(output):  # which also keeps it off a model's external data
        raise typer.BadParameter(f"{output} must end in .npz, the format that is written", param_hint="--output")
    if functions.is_function(str(model)):
        raise typer.BadParameter("run takes a model; only explain, bench and export take a function")
    with _loaded(model, precision, threads) as graph:
        given = arrays.read(inputs or [], graph.inputs)
        sources = [model, *(path for _, path in arrays.sources(inputs or [], graph.inputs))]
        if output is not None and output.exists() and any(map(output.samefile, sources)):
            raise ValueError(f"the output would overwrite {output}, which this command reads")
        results = graph.run(given)
        if output is not None:
            arrays.write(output, results)
        _list("output", results)


@app.command()
def explain(
    subject: Subject,
    inputs: AnyInputs = None,
    size: Sizes = None,
    precision: Precision = PrecisionChoice.accurate,
    asm: Annotated[bool, typer.Option("--asm", help="Also print each kernel's assembly.")] = False,
    llvm: Annotated[bool, typer.Option("--llvm", help="Also print each kernel's LLVM IR.")] = False,
) -> None:
    """Show which operators share a kernel, and what is left to NumPy. Inputs that are not given are made up."""
    if functions.is_function(subject):
        with _called(subject, inputs, size, precision) as (jitted, args, kwargs):
            report = jitted.explain(*args, **kwargs)
    else:
        with _loaded(Path(subject), precision) as graph:
            report = graph.explain(_sample(graph.inputs, inputs, size))
    with _reporting():
        typer.echo(report)
        for number, kernel in enumerate(report.kernels if asm or llvm else [], 1):
            typer.echo(f"\nkernel {number}:\n{kernel.llvm if llvm else ''}{kernel.asm if asm else ''}")


@app.command()
def bench(
    subject: Subject,
    inputs: AnyInputs = None,
    size: Sizes = None,
    runs: Annotated[int, typer.Option(min=1, help="How many runs to time.")] = 20,
    precision: Precision = PrecisionChoice.accurate,
    threads: Threads = None,
) -> None:
    """Time a model and each of its kernels, or a function beside NumPy. Inputs that are not given are made up."""
    if threads is not None:
        with _reporting():
            runtime.set_num_threads(threads)
    if functions.is_function(subject):
        with _called(subject, inputs, size, precision) as (jitted, args, kwargs):
            median = timing.shown(jitted, args, kwargs, runs)
            plain = statistics.median(timing.times(jitted.__wrapped__, args, kwargs, runs + 1)[1:])
            typer.echo(f"without Lanewise: median {plain:.3f} ms, {plain / median:.3g} times as long")
    else:
        with _loaded(Path(subject), precision) as graph:
            given = _sample(graph.inputs, inputs, size)
            timing.shown(graph.run, [given], {}, runs)
            typer.echo(f"\n{graph.profile(given)}")


_TARGET_HELP = (
    f"The CPU is one of {', '.join(targets.NAMES)}, and the system one of {', '.join(targets.systems.OBJECTS)}. "
    "By default each is this machine's. For example: aarch64-android."
)


@app.command()
def export(
    subject: Subject,
    inputs: Declarations = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write.")] = Path(),
    name: Annotated[str | None, typer.Option(help="Of the files and C functions; by default the subject's.")] = None,
    target: Annotated[str | None, typer.Option(metavar="CPU[-SYSTEM]", help=_TARGET_HELP)] = None,
    precision: Precision = PrecisionChoice.accurate,
) -> None:
    """Write NAME.o and NAME.h, which need neither Python nor LLVM.

    Example: lanewise export pre.py:normalise --input x:h,w,3:uint8
    """
    with contextlib.ExitStack() as stack:
        if functions.is_function(subject):
            declared, _ = functions.declarations(inputs or [], takes_files=False)
            stack.enter_context(_reporting())
            function = stack.enter_context(functions.imported(subject, precision.literal))
            graph, stem = function.compiled(declared, precision.literal), function.name
        elif inputs:
            raise typer.BadParameter("a model declares its own inputs", param_hint="--input")
        else:
            graph, stem = stack.enter_context(_loaded(Path(subject), precision)), Path(subject).stem
        if name is None:
            name = re.sub("^(?![A-Za-z])", "model_", re.sub("[^A-Za-z0-9_]", "_", stem))
        for path in graph.export(output, name, target):
            typer.echo(path)


@app.command()
def info() -> None:
    """Show the CPU, the target, the threads and the cache."""
    with _reporting():
        folder = runtime.cache_folder()
        cached = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
        typer.echo(f"lanewise: {__version__}")
        typer.echo(f"CPU:      {runtime.cpu_name()} ({platform.machine()})")
        typer.echo(f"target:   {targets.host().name} (this CPU runs {', '.join(targets.runnable())})")
        typer.echo(f"threads:  {runtime.get_num_threads()}")
        typer.echo(f"cache:    {folder} ({len(cached)} kernels, {sum(cached) / 1e6:.1f} MB)")


@contextlib.contextmanager
def _reporting() -> Iterator[None]:
    """Turns a failure into a message on standard error, and the exit status 1."""
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has seen enough, which typer knows how to end
    except (*USER_ERRORS, OSError, MemoryError, RuntimeError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
        typer.echo(f"error: {cause or type(error).__name__}", err=True)
        raise typer.Exit(1) from None


@contextlib.contextmanager
def _loaded(model: Path, precision: PrecisionChoice, threads: int | None = None) -> Iterator[Runtime]:
    """The model's runtime. Failures inside the block are reported too."""
    with _reporting():
        if importlib.util.find_spec("onnx") is None:
            raise RuntimeError("reading a model needs the onnx extra: pip install 'lanewise[onnx]'")
        from lanewise.onnx import load

        if threads is not None:
            runtime.set_num_threads(threads)
        yield load(model, precision.literal)


@contextlib.contextmanager
def _called(
    subject: str, inputs: list[str] | None, sizes: list[str] | None, precision: PrecisionChoice
) -> Iterator[tuple[Jitted[..., Any], tuple[Any, ...], dict[str, Any]]]:
    """The function under `jit`, and its arguments. Failures inside the block are reported too."""
    declared, files = functions.declarations(inputs or [], takes_files=True)
    with _reporting(), functions.imported(subject, precision.literal) as function:
        given = _sample(declared, files, sizes)
        args, kwargs = function.bound({name: x if x.ndim else x[()] for name, x in given.items()})
        with functions.located(function.path):
            yield function.jitted, args, kwargs


def _sample(declared: Mapping[str, Input], inputs: list[str] | None, sizes: list[str] | None) -> dict[str, Array]:
    """Reads the given inputs, makes up the others, and lists them all."""
    given = arrays.read(inputs or [], declared)
    complete = arrays.completed(given, declared, sizes or [])
    _list("input", given)
    _list("made-up input", {name: array for name, array in complete.items() if name not in given})
    return complete


def _list(role: str, named: Mapping[str, Array]) -> None:
    for name, array in named.items():
        typer.echo(f"{role} {name!r}: {array.dtype}{list(array.shape)}")
