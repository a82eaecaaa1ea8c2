"""Events and effects wait in the store under their tags, so a tag is for ever.

A class that is renamed keeps its `tag`. Dropping one takes a migration. A new one is added here.
"""

import pytest

from the_loop.core.model.effects import Effect
from the_loop.core.model.events import Event
from the_loop.core.model.item import Lifecycle

EVENTS = """
AccessRead AgentStarted AgentStopped AllPausedChanged Assigned BaseRenamed BlockerChanged BlockerSeen BranchUpdated
Brief CeilingReached ChecklistRead CheckoutsMoved Checkpointed Claim CloseOwnTicket Closed ClosesEarly Combined
CombinedTested CreatePull CriticReported DeadlinePassed DelegateDone Delegated Delivered EffectFailed EffectStalled
Event Evicted Forced GraphsRead HostsRefused Ignored Inspected MergeAnswered Moved ParentEnded PermissionAsked
PlaceNeeded PlaceOffered Posted Prepared Probed Published PullOpened PullProposed PullSeen PullTouched PushPull Pushed
Question QueueChanged Remark Reopened ReposRead Retired ReviewRead RoomJoined RuleFailed Said ShowTicket Shown Signal
Ticked TicketEdited TicketGone TicketOpened TicketRanked TicketRead Unmarked Verb WorkerSeen
ScopeRead TestsCompared
Discarded
TicketWanted
FileAttached FilesFetched OtherTicketRead
EditPull RerunChecks RerunRequested ResolveThread Reworded ThreadResolved
"""
EFFECTS = """
MarkResolved PostReview RequestRerun Reword
AgentEffect ChatAdopt ChatEffect ChatPost ChatReact ChatReply ChatStatus Checkpoint CloseTicket CombineChanges
ConfirmState Deliver Effect Evict Export FetchRemote FindMerge Handover HostEffect Inspect JoinRoom LeaveQueue Merge
OfferPull OpenPull OpenTicket PostComment Prepare Probe Publish Push QueueEffect React ReadAccess ReadBlocker
ReadChecklist ReadGraphs ReadPull ReadRepos ReadReview ReadTicket Retire RunCritic SetClosing SetGateStatus ShowStatus
StartAgent StopAgent Sweep TestCombined TrackerEffect UpdateBranch View
CompareTests ReadScope
DropFiles FetchFiles ReadOtherTicket
"""


def family(base):
    return [base, *(kind for child in base.__subclasses__() for kind in family(child))]


@pytest.mark.parametrize(
    ("kinds", "pinned"),
    [(family(Event), EVENTS), (family(Effect), EFFECTS), (Lifecycle.__args__, "starting running closing ended")],
    ids=["events", "effects", "lifecycle"],
)
def test_the_stored_tags_are_the_pinned_ones(kinds, pinned):
    stored = [(kind.__struct_config__.tag_field, kind.__struct_config__.tag) for kind in kinds]
    assert set(stored) == {("type", tag) for tag in pinned.split()}
