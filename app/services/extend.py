"""Growing an experiment by a verifier, replications or a reversed twin. Only new draws are paid for."""

import asyncio
from typing import Any

from app.domain.control import Reversal
from app.domain.descriptions import Created
from app.domain.errors import Conflict, InvalidInput
from app.domain.experiments import Arm, Experiment, NewArm
from app.domain.spec import (
    MAX_REPLICATIONS,
    MAX_VERIFIERS,
    ArmSpec,
    ExperimentSpec,
    VerifierSpec,
)
from app.services import endpoints
from app.services.context import Context
from app.services.control import changing, resume, set_limits
from app.services.drafts import arm_warnings, check_prices, check_size, freeze_verifier, is_simulated
from app.services.experiments import create, plan_arm, refuse_differences, require_same
from app.store import control, datasets, experiments, plan, tasks
from app.store.database import Connection
from app.store.gates import settle_gates


async def add_verifier(context: Context, experiment_id: int, verifier: VerifierSpec) -> Created:
    async with changing(context, experiment_id) as (connection, experiment):
        new = await _freeze(connection, context, experiment, verifier)
        for arm in experiment.verifiers:
            if arm.name == new.name:
                refuse_differences(experiment, _meaning(arm), _meaning(new), f"verifiers.{new.name}")
                return Created(id=experiment_id, created=False, warnings=[])
        if len(experiment.verifiers) > MAX_VERIFIERS:
            raise InvalidInput(f"An experiment may have {MAX_VERIFIERS} verifiers. Start another one.")
        check_size(experiment.task_count, experiment.replications, [*experiment.arms, new])
        check_prices(experiment.limits, [new])
        warnings = arm_warnings(context.config, new)
        simulated = experiment.simulated or is_simulated(context.config, new)
        await control.set_caveats(
            connection, experiment_id, [*experiment.warnings, *warnings], simulated=simulated
        )
        await plan_arm(connection, experiment_id, experiment, new)
        await settle_gates(connection, await experiments.get(connection, experiment_id), None)
    return Created(id=experiment_id, created=True, warnings=warnings)


async def _freeze(
    connection: Connection, context: Context, experiment: Experiment, verifier: VerifierSpec
) -> NewArm:
    dataset = await datasets.by_id(connection, experiment.dataset_id)
    budgets = experiment.spec.get("budgets", ExperimentSpec.model_fields["budgets"].default)
    panel = experiment.panel.spec or await _stand_in_panel(connection, experiment, verifier)
    return await asyncio.to_thread(freeze_verifier, context.config, verifier, panel, dataset.kind, budgets)


async def _stand_in_panel(connection: Connection, experiment: Experiment, verifier: VerifierSpec) -> ArmSpec:
    """An imported panel has no settings to inherit, but its tasks may be enough to call a verifier on."""
    if verifier.endpoint is None or verifier.model is None:
        raise InvalidInput(
            "The panel was imported, so there is nothing to inherit. Give `endpoint` and `model`."
        )
    if experiment.grader == "labels":
        raise Conflict(
            "The import's labels were taken as given, so new replies have no grader. Regrade it first."
        )
    if not all(task.text for task in (await tasks.of_experiment(connection, experiment.id)).values()):
        raise Conflict("The import has no text for its tasks. Import the file again with `dataset=`.")
    return ArmSpec(endpoint=verifier.endpoint, model=verifier.model)


def _meaning(arm: NewArm) -> dict[str, Any]:
    return (arm.spec.model_dump() if arm.spec else {}) | {"gate": arm.gate, "votes": arm.width}


async def add_replications(context: Context, experiment_id: int, total: int) -> Created:
    async with changing(context, experiment_id) as (connection, experiment):
        _require_collected(experiment)
        if total < experiment.replications:
            raise InvalidInput(
                f"It has {experiment.replications} replications, and none is ever removed. "
                f"Give a total from there up to {MAX_REPLICATIONS:,}."
            )
        check_size(experiment.task_count, total, experiment.arms)
        await control.set_replications(connection, experiment_id, total)
        for arm in experiment.arms:
            await plan.add_draws(
                connection, arm, range(experiment.replications, total), experiment.task_count
            )
    return Created(id=experiment_id, created=total > experiment.replications, warnings=[])


async def reverse(context: Context, experiment_id: int, reversal: Reversal) -> Created:
    """The same tasks with the two models' roles swapped, and fresh panels."""
    async with context.database.snapshot() as connection:
        experiment = await experiments.get(connection, experiment_id)
    engine = _require_collected(experiment)
    verifier = _to_reverse(experiment, reversal.verifier)
    assert verifier.spec is not None, "every arm of a collected experiment has a spec"
    # Temperature stays with the role: a panel must sample, whatever the verifier did.
    panel = verifier.spec.model_dump() | {"temperature": engine.temperature}
    old_engine = engine.model_dump() | {"temperature": verifier.spec.temperature}
    twin = experiment.spec | {
        "name": reversal.name or f"{experiment.name[:190]}-reversed",
        "replications": reversal.replications or experiment.replications,
        "grader": experiment.grader,
        "code": experiment.code_limits,
        "limits": reversal.limits or experiment.limits,
        "panel": panel,
        "verifiers": [old_engine | {"name": "former-engine", "gate": verifier.gate, "votes": verifier.width}],
    }
    return await create(context, ExperimentSpec.model_validate(twin), reverses_id=experiment_id)


def _to_reverse(experiment: Experiment, name: str | None) -> Arm:
    others = [arm for arm in experiment.verifiers if not arm.same_source and name in (None, arm.name)]
    if len(others) == 1:
        return others[0]
    choices = ", ".join(arm.name for arm in experiment.verifiers if not arm.same_source)
    if not choices:
        raise InvalidInput(
            "Every verifier is the engine, so there is nothing to swap. Add another model first."
        )
    raise InvalidInput(f"Say in `verifier` whose model becomes the engine. Choose from: {choices}.")


def _require_collected(experiment: Experiment) -> ArmSpec:
    if experiment.panel.spec is None:
        raise Conflict(
            f"{experiment.name!r} was imported, so its panel cannot be drawn. Import more samples instead."
        )
    return experiment.panel.spec


async def create_or_continue(context: Context, spec: ExperimentSpec) -> Created:
    """For a spec that is run again: its limits, new verifiers and replications apply, and it resumes."""
    async with context.database.snapshot() as connection:
        existing = await experiments.named(connection, spec.name)
    for arm in (spec.panel, *(verifier.resolve(spec.panel) for verifier in spec.verifiers)):
        context.config.endpoint(arm.endpoint)
        # Whoever runs it has mended the key or the quota. If not, one call pauses the endpoint again.
        await endpoints.resume_endpoint(context, arm.endpoint)
    if existing is None:
        return await create(context, spec)
    require_same(existing, spec, ignoring=("limits", "replications", "verifiers"))
    created = Created(id=existing.id, created=False, warnings=list(existing.warnings))
    if existing.control == "cancelled":
        return created
    await set_limits(context, existing.id, spec.limits)
    # The known ones go first, so that a changed one is refused before anything new is bought.
    known = {arm.name for arm in existing.verifiers}
    for verifier in sorted(spec.verifiers, key=lambda verifier: verifier.name not in known):
        created.warnings += (await add_verifier(context, existing.id, verifier)).warnings
    await add_replications(context, existing.id, max(spec.replications, existing.replications))
    await resume(context, existing.id)
    return created
