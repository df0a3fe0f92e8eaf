"""Balancers set the tasks' weights as training goes."""

from typing import Annotated

from pydantic import SerializeAsAny

from plait.engine.balancers.base import Balancer
from plait.engine.balancers.gradients import MGDA, CAGrad, GradNorm, PCGrad, UPGrad
from plait.engine.balancers.losses import DWA, FAMO, Uncertainty
from plait.options import of_kind

BUILT_IN = Balancer, Uncertainty, DWA, FAMO, GradNorm, PCGrad, MGDA, CAGrad, UPGrad
BALANCERS: dict[str, type[Balancer]] = {kind.model_fields["kind"].default: kind for kind in BUILT_IN}
AnyBalancer = Annotated[SerializeAsAny[Balancer], of_kind(BALANCERS)]
