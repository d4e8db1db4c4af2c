import pytest

from irisaudit.labeling import accounts, policy, submissions
from irisaudit.store import Store
from irisaudit.store.labeling import accounts as stored_accounts
from tests.support.services import services_of

CHANGES = {
    "an opt-out": lambda store: stored_accounts.set_opt_outs(store, "ann", ["crime"]),
    "a new gold answer": lambda store: submissions.set_gold(store, "lead", 1, {"harmful": "no"}, "", False),
    "a removed gold item": lambda store: submissions.remove_gold(store, 1),
    "a revoked link": lambda store: accounts.revoke(store, "ann"),
    "a setting": lambda store: policy.change(store, raters_per_item=2),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_result_is_kept_until_something_that_it_could_read_changes(make_study, change):
    store = Store.open(make_study(3, scheme="harm").path)
    accounts.invite(store, "ann")
    submissions.set_gold(store, "lead", 1, {"harmful": "yes"}, "", False)
    services = services_of(store)
    result, of_items = services.overview.tallies(), services.contents.counts()
    assert services.overview.tallies() is result
    CHANGES[change](store)
    assert services.overview.tallies() is not result and services.contents.counts() is of_items
