"""Writes statuses to Octavia's database. Import it once the configuration has been read."""

from octavia.api.drivers.driver_agent import driver_updater
from octavia.common import data_models, exceptions
from octavia.db import api

from oslab.balancer import Report

QUOTAS = {
    "loadbalancers": data_models.LoadBalancer,
    "listeners": data_models.Listener,
    "pools": data_models.Pool,
    "members": data_models.Member,
    "healthmonitors": data_models.HealthMonitor,
    "l7policies": data_models.L7Policy,
    "l7rules": data_models.L7Rule,
}
QUOTA_ATTEMPTS = 5


class Updater(driver_updater.DriverUpdater):
    """Octavia's own loads the whole tree again for each deleted object."""

    def _decrement_quota(self, *_: object) -> None:
        """`publish` does it, for all objects at once."""

    def _check_for_lb_vip_deallocate(self, *_: object) -> None:
        """`Balancer.remove` has done it."""

    def release(self, project: str, counts: dict[str, int]) -> None:
        # Each create holds the project's row for seconds, and waiting for it can time out.
        for attempts_left in reversed(range(QUOTA_ATTEMPTS)):
            session = api.get_session()
            try:
                for kind, count in counts.items():
                    self.repos.decrement_quota(session, QUOTAS[kind], project, quantity=count)
                session.commit()
                return
            except exceptions.ProjectBusyException:
                session.rollback()
                if not attempts_left:
                    raise

    def publish(self, project: str, report: Report) -> None:
        deleted = {
            kind: count
            for kind, changes in report.items()
            if (count := sum(c.get("provisioning_status") == "DELETED" for c in changes))
        }
        if deleted:
            self.release(project, deleted)
        result = self.update_loadbalancer_status(report)
        if result["status_code"] != 200:
            raise RuntimeError(result)
