from lanewise.cli import app

app(prog_name="lanewise")
