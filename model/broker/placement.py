"""The placement fence, and the deployments in which it reaches beyond one Workspace."""

from quiesce.checker.language import Fair, Settings, require, rule, step

from ..actors import Actor
from ..rules import BROKER, READ, cited, rules
from ..state import Binding, Session, Workspace, is_fenced
from ..values import UNRECLAIMED, Boot, Storage


class PlacementRules(Settings):
    kubernetes_workspaces: bool = rule(
        False,
        BROKER,
        cited(READ, "docs/runtime-broker.md"),
        "A worker can be a Pod: with a disk mounted at /workspace, or as scratch, which never gives stop evidence.",
    )
    fence_by_path_or_tenant: bool = rule(
        False,
        BROKER,
        cited(READ, "#13395"),
        "An unreclaimed binding fences every Workspace with the same directory path; a scratch one, its whole tenant.",
    )


placement_rules = PlacementRules()


def reaches(fenced: Workspace, w: Workspace) -> bool:
    """All Workspaces are of one tenant."""
    same_path = fenced.storage is Storage.SAME_PATH and w.storage is Storage.SAME_PATH
    return same_path or fenced.storage is Storage.SCRATCH


def is_placement_refused(w: Workspace) -> bool:
    from_afar = any(b.state in UNRECLAIMED and reaches(b.session.workspace, w) for b in Binding)
    return is_fenced(w) or (placement_rules.fence_by_path_or_tenant and from_afar)


def can_prove_stop(b: Binding) -> bool:
    return b.session.workspace.storage is not Storage.SCRATCH or rules.execution_boundary


@step(Actor.HOST, Fair.NO)
def workspace_is_on_kubernetes(w: Workspace, storage: Storage) -> None:
    """The Workspace turns out to be on Kubernetes."""
    require(placement_rules.kubernetes_workspaces, "this build has only local workers")
    require(w.storage is Storage.OWN_PATH and storage is not Storage.OWN_PATH, "its storage is settled")
    require(all(s.boot is Boot.NONE for s in Session if s.workspace is w), "it is in use")
    w.storage = storage
