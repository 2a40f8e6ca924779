"""Runs a workflow's jobs from its YAML, as GitHub would. Anything that it does not know is an error."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.workflows.github import token


def load(file):
    workflow = yaml.safe_load(Path(file).read_text())
    workflow["on"] = workflow.pop(True)  # YAML 1.1 reads `on` as true
    return workflow


def evaluate(expression, context):
    def word(found):
        known = {"&&": " and ", "||": " or ", "always()": "True"}
        return found[0] if found[0][0] == "'" else known.get(found[0]) or repr(context[found[0]])

    return eval(re.sub(r"'[^']*'|&&|\|\||always\(\)|[a-z][\w.-]*", word, expression), {"__builtins__": {}})


def expand(text, context):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(evaluate(found[1], context)), str(text))


def _due(job_or_step, all_well, context):
    condition = job_or_step.get("if", "'always'")
    return (all_well or "always()" in condition) and evaluate(condition, context)


@dataclass
class Run:
    id: int
    results: dict = field(default_factory=dict)
    summary: str = ""
    log: str = ""


class Actions:
    def __init__(self, folder, origin, workflows):
        self.folder, self.origin, self.workflows, self.runs = folder, origin, workflows, 0
        self.rig = "rig.toml"  # what the service of the rig's runner sets

    def artifact(self, run_id, name):
        return self.folder / f"run-{run_id}" / "artifacts" / name

    def start(self, file, ref="main", **given):
        """`given` is the context, with `__` for each dot."""
        self.runs += 1
        run = Run(self.runs)
        context = {name.replace("__", "."): value for name, value in given.items()}
        for name, job in load(self.workflows / file)["jobs"].items():
            needs = job.get("needs", [])
            needs = [needs] if isinstance(needs, str) else needs
            result = "skipped"
            if _due(job, all(run.results[one] == "success" for one in needs), context):
                own = {**context, "github.token": token(job["permissions"])}
                result = self._job(run, self.folder / f"run-{run.id}" / name, job, ref, own)
                for key, value in job.get("outputs", {}).items() if result == "success" else ():
                    context[f"needs.{name}.outputs.{key}"] = expand(value, own)
            run.results[name] = context[f"needs.{name}.result"] = result
        return run

    def _job(self, run, folder, job, ref, context):
        paths = {name: folder / name for name in ("GITHUB_WORKSPACE", "RUNNER_TEMP", "HOME")}
        for path in paths.values():
            path.mkdir(parents=True)
        for name in ("GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"):
            paths[name] = folder / name
            paths[name].touch()
        context["runner.temp"] = str(paths["RUNNER_TEMP"])
        all_well = True
        for step in job["steps"]:
            if not _due(step, all_well, context):
                continue
            if "uses" in step:
                inputs = {key: expand(value, context) for key, value in step["with"].items()}
                worked = self._action(step["uses"].partition("@")[0], inputs, run, paths, ref, job)
            else:
                worked = self._command(step, run, paths, context, "self-hosted" in job["runs-on"])
            all_well &= worked or step.get("continue-on-error", False)
        run.summary += paths["GITHUB_STEP_SUMMARY"].read_text()
        return "success" if all_well else "failure"

    def _command(self, step, run, paths, context, on_the_rig):
        kept = ("MQTLS_HOME", "GITHUB_API_URL", "GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "no_proxy")
        environment = {
            **{name: os.environ[name] for name in kept},
            **paths,
            "PATH": os.pathsep.join([*paths["GITHUB_PATH"].read_text().split(), "/usr/sbin", os.defpath]),
            "GITHUB_RUN_ID": str(run.id),
            **({"MQTLS_RIG": self.rig} if on_the_rig and self.rig else {}),
            **{name: expand(value, context) for name, value in step.get("env", {}).items()},
        }
        done = subprocess.run(
            ["bash", "-e", "-c", step["run"]], cwd=paths["GITHUB_WORKSPACE"], env=environment,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=900,
        )  # fmt: skip
        run.log += f"$ {step['run']}\n{done.stdout}"
        for line in paths["GITHUB_OUTPUT"].read_text().splitlines() if "id" in step else ():
            key, _, value = line.partition("=")
            context[f"steps.{step['id']}.outputs.{key}"] = value
        return done.returncode == 0

    def _action(self, name, inputs, run, paths, ref, job):
        if name == "actions/checkout":
            history = (
                ["+refs/heads/*:refs/remotes/origin/*"] if inputs.get("fetch-depth") == "0" else ["--depth=1"]
            )
            for command in (
                ["init", "-q"],
                ["remote", "add", "origin", self.origin.as_uri()],
                ["fetch", "-q", "origin", inputs.get("ref", ref), *history],
                ["checkout", "-q", "FETCH_HEAD"],
            ):
                subprocess.run(["git", *command], cwd=paths["GITHUB_WORKSPACE"], check=True, timeout=60)
        elif name == "actions/upload-artifact":
            if any(Path(inputs["path"]).glob("*")):
                hidden = shutil.ignore_patterns(".*")
                shutil.copytree(inputs["path"], self.artifact(run.id, inputs["name"]), ignore=hidden)
        elif name == "actions/download-artifact":
            source = self.artifact(inputs.get("run-id", run.id), inputs["name"])
            if not source.exists() or ("run-id" in inputs and "actions" not in job["permissions"]):
                return False
            shutil.copytree(source, inputs["path"])
        else:
            assert name == "actions/setup-go"
        return True
