//! One order: a story told through one gateway, with every random choice made in advance from the
//! seed, and a record of what the receivers answered.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use shiponce_tests::{gateway::Gateway, sql::quoted};

use crate::{
    new_stories,
    site::Version,
    stories,
    story::{Action, Script, Story, Subject},
};

/// The share of webhooks that are delivered twice.
const DUPLICATE_ODDS: f64 = 0.3;

pub struct Order {
    pub reference: String,
    pub gateway: Gateway,
    pub script: Script,
    /// One for each step of the script.
    pub deals: Vec<Deal>,
    pub steps_played: usize,
    pub answers: Vec<Answer>,
}

/// A step's actions, shuffled, with some webhooks doubled.
pub struct Deal {
    pub actions: Vec<Action>,
    /// Whether they are all started together, or one after another.
    pub is_race: bool,
    /// Which receiver gets the first action. The rest go round from there.
    pub first_turn: usize,
}

/// A receiver's 200.
pub struct Answer {
    pub version: Version,
    pub outcome: String,
}

impl Order {
    pub fn is_finished(&self) -> bool {
        self.steps_played == self.deals.len()
    }

    /// Not counting duplicates.
    pub fn webhook_count(&self) -> usize {
        let actions = self.script.steps.iter().flat_map(|step| &step.actions);
        actions
            .filter(|action| matches!(action, Action::Deliver(..)))
            .count()
    }

    /// The outcomes of the deliveries that were not duplicates.
    pub fn first_outcomes(&self) -> impl Iterator<Item = &str> {
        self.answers
            .iter()
            .map(|answer| answer.outcome.as_str())
            .filter(|outcome| *outcome != "duplicate")
    }

    /// Puts this order's names into one of its story's statements.
    pub fn fill_in(&self, statement: &str) -> String {
        statement
            .replace("$order", &quoted(&self.reference))
            .replace("$gateway", &quoted(&self.gateway.name()))
    }

    /// Whether these types, in sequence, are just what the steps so far should have said.
    pub fn has_said(&self, types: &[&str]) -> bool {
        let mut rest = types;
        for step in &self.script.steps[..self.steps_played] {
            let Some(found) = rest.split_off(..step.messages.len()) else {
                return false;
            };
            let mut found = found.to_vec();
            let mut expected = step.messages.clone();
            if step.is_in_any_order {
                found.sort_unstable();
                expected.sort_unstable();
            }
            if found != expected {
                return false;
            }
        }
        rest.is_empty()
    }

    pub fn expected_messages(&self) -> Vec<&'static str> {
        let played = &self.script.steps[..self.steps_played];
        played
            .iter()
            .flat_map(|step| step.messages.clone())
            .collect()
    }
}

pub struct Planner {
    random: StdRng,
    /// Keeps the references of one planner apart from another's.
    series: String,
    planned: usize,
}

impl Planner {
    pub fn new(seed: u64) -> Self {
        Self {
            random: StdRng::seed_from_u64(seed),
            series: String::new(),
            planned: 0,
        }
    }

    /// A planner whose choices leave this one's alone, however many it makes.
    pub fn fork(&mut self) -> Self {
        self.planned += 1;
        Self {
            series: format!("{}{}-", self.series, self.planned),
            ..Self::new(self.random.random())
        }
    }

    /// An order for each story that this version knows, through each gateway that it suits.
    pub fn every_story(&mut self, version: Version) -> Vec<Order> {
        let mut orders = Vec::new();
        let added: &[Story] = match version {
            Version::Old => &[],
            Version::New => new_stories::ALL,
        };
        for story in stories::ALL.iter().chain(added) {
            for gateway in Gateway::ALL {
                orders.extend(self.order(story, gateway));
            }
        }
        orders.shuffle(&mut self.random);
        orders
    }

    /// Absent if the story does not suit the gateway.
    pub fn order(&mut self, story: &Story, gateway: Gateway) -> Option<Order> {
        if !(story.suits)(gateway) {
            return None;
        }
        self.planned += 1;
        let number = format!("{}{}", self.series, self.planned);
        let subject = Subject {
            gateway,
            reference: format!("{}-{}-{number}", story.name, gateway.name()),
        };
        let script = (story.script)(&subject);
        let steps = script.steps.iter();
        let deals = steps.map(|step| self.deal(&step.actions)).collect();
        Some(Order {
            reference: subject.reference,
            gateway,
            script,
            deals,
            steps_played: 0,
            answers: Vec::new(),
        })
    }

    fn deal(&mut self, actions: &[Action]) -> Deal {
        let mut dealt = actions.to_vec();
        for action in actions {
            if matches!(action, Action::Deliver(..)) && self.random.random_bool(DUPLICATE_ODDS) {
                dealt.push(action.clone());
            }
        }
        dealt.shuffle(&mut self.random);
        Deal {
            actions: dealt,
            is_race: self.random.random(),
            first_turn: self.random.random::<u8>().into(),
        }
    }
}
