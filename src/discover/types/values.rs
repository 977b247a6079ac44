//! Plausible values of a type.

use super::catalog::{Catalog, Origin, Resolved};
use super::declarations::{Declaration, DeclarationKind, PLAIN_NEW};
use super::ty::{Abstraction, Ty, TypePath, is_number, is_signed, is_unsigned};

const MAX_DEPTH: usize = 6;
/// Further values of an inner type give mostly redundant mutants.
const MAX_INNER_VALUES: usize = 3;

#[derive(Clone, Debug)]
pub struct Value {
    pub code: String,
    /// Allowed in a `const fn`.
    is_const: bool,
    /// The type is not known to have this value.
    pub is_guess: bool,
}

impl Value {
    fn new_constant(code: impl Into<String>) -> Self {
        Self { code: code.into(), is_const: true, is_guess: false }
    }

    fn new_computed(code: impl Into<String>) -> Self {
        Self { is_const: false, ..Self::new_constant(code) }
    }

    fn new_default() -> Self {
        Self::new_computed("Default::default()")
    }

    fn new_guess() -> Self {
        Self { is_guess: true, ..Self::new_default() }
    }

    fn wrap_in(self, before: &str, after: &str) -> Self {
        Self { code: format!("{before}{}{after}", self.code), ..self }
    }

    fn wrap_in_call(self, before: &str, after: &str) -> Self {
        Self { is_const: false, ..self.wrap_in(before, after) }
    }

    pub fn is_error(&self) -> bool {
        self.code.starts_with("Err(")
    }
}

pub struct Values<'a> {
    pub catalog: &'a Catalog<'a>,
    /// The index of the file that the values are inserted into.
    pub file: usize,
    pub has_std: bool,
    pub errors: &'a [String],
}

impl Values<'_> {
    pub fn list_values(&self, ty: &Ty, must_be_const: bool) -> Vec<Value> {
        let mut values = self.list_values_at_depth(ty, 0);
        values.retain(|value| value.is_const || !must_be_const);
        // A bare `None` or `Err` does not say what type an `impl Trait` inside stands for.
        if ty.has_impl_trait() {
            values.retain(|value| value.code.contains("::iter::"));
        }
        values
    }

    fn get_standard_crate(&self) -> &'static str {
        if self.has_std { "::std" } else { "core" }
    }

    fn list_inner_values(&self, ty: Option<&Ty>, depth: usize) -> impl Iterator<Item = Value> + use<> {
        ty.map(|ty| self.list_values_at_depth(ty, depth + 1)).unwrap_or_default().into_iter().take(MAX_INNER_VALUES)
    }

    fn list_values_at_depth(&self, ty: &Ty, depth: usize) -> Vec<Value> {
        if depth > MAX_DEPTH {
            return Vec::new();
        }
        let resolved = self.catalog.resolve_type(ty);
        match (&resolved.ty, &resolved.origin) {
            (Ty::Tuple(parts), _) => self.list_tuple_values(parts, depth),
            (Ty::Reference { is_mutable, to }, _) => self.list_reference_values(*is_mutable, to, depth),
            (Ty::Pointer { is_mutable, to }, _) if !self.is_unsized(to) => {
                vec![Value::new_constant(format!(
                    "{}::ptr::null{}()",
                    self.get_standard_crate(),
                    if *is_mutable { "_mut" } else { "" }
                ))]
            }
            (Ty::Array { of, length }, _) => {
                let of_resolved = self.catalog.resolve_type(of);
                let is_copy = is_number(&of_resolved.name) || matches!(&*of_resolved.name, "bool" | "char");
                let is_copy = is_copy || matches!(of_resolved.ty, Ty::Array { .. } | Ty::Reference { .. });
                let (before, after) = match is_copy {
                    true => ("[".to_owned(), format!("; {length}]")),
                    false => (format!("{}::array::from_fn(|_| ", self.get_standard_crate()), ")".to_owned()),
                };
                let wrap = if is_copy { Value::wrap_in } else { Value::wrap_in_call };
                self.list_inner_values(Some(of), depth).map(|value| wrap(value, &before, &after)).collect()
            }
            (Ty::Bounded(Abstraction::Impl, bounds), _) => self.list_iterator_values(bounds, depth),
            (Ty::Bounded(Abstraction::Generic, bounds), _)
                if bounds.iter().any(|bound| bound.get_name() == "Default") =>
            {
                vec![Value::new_default()]
            }
            (Ty::Named(_), Origin::Declared(declaration)) => {
                self.list_declared_type_values(declaration, &resolved, depth)
            }
            (Ty::Named(_), _) => {
                self.list_scalar_values(&resolved).unwrap_or_else(|| self.list_library_type_values(&resolved, depth))
            }
            _ => Vec::new(),
        }
    }

    fn is_unsized(&self, ty: &Ty) -> bool {
        let resolved = self.catalog.resolve_type(ty);
        matches!(resolved.ty, Ty::Slice(_) | Ty::Bounded(Abstraction::Dyn, _)) || resolved.name == "str"
    }

    /// The first value of every part; then each part's second value in turn, so that each must be checked.
    fn list_tuple_values(&self, parts: &[Ty], depth: usize) -> Vec<Value> {
        let choices: Vec<Vec<Value>> =
            parts.iter().map(|part| self.list_inner_values(Some(part), depth).collect()).collect();
        if choices.iter().any(Vec::is_empty) {
            return Vec::new();
        }
        let tuple = |varied: Option<usize>| {
            let chosen: Vec<&Value> = (0..parts.len()).map(|i| &choices[i][usize::from(varied == Some(i))]).collect();
            let code: Vec<&str> = chosen.iter().map(|value| value.code.as_str()).collect();
            Value {
                code: format!("({}{})", code.join(", "), if parts.len() == 1 { "," } else { "" }),
                is_const: chosen.iter().all(|value| value.is_const),
                is_guess: chosen.iter().any(|value| value.is_guess),
            }
        };
        let varied = (0..parts.len()).filter(|&index| choices[index].len() > 1).take(MAX_INNER_VALUES);
        std::iter::once(None).chain(varied.map(Some)).map(tuple).collect()
    }

    fn list_reference_values(&self, is_mutable: bool, to: &Ty, depth: usize) -> Vec<Value> {
        let resolved = self.catalog.resolve_type(to);
        // A constant is promoted to `'static` only if it contains no function call.
        let is_promoted = |value: &Value| !is_mutable && value.is_const && !value.code.contains("::new(");
        let borrow = |value: Value, [before, after]: [&str; 2], leak: [&str; 2]| match is_promoted(&value) {
            true => Some(value.wrap_in(before, after)),
            false => self.has_std.then(|| value.wrap_in_call(leak[0], leak[1])),
        };
        match (&resolved.ty, resolved.get_library_name()) {
            (Ty::Slice(of), _) => {
                let empty = Value::new_constant(if is_mutable { "&mut []" } else { "&[]" });
                let one = self
                    .choose_element_value(of, depth)
                    .and_then(|value| borrow(value, ["&[", "]"], ["Vec::leak(vec![", "])"]));
                std::iter::once(empty).chain(one).collect()
            }
            (_, "str") if is_mutable => vec![Value::new_default()],
            (_, "str") => vec![Value::new_constant("\"\""), Value::new_constant("\"xyzzy\"")],
            (_, "Path" | "OsStr") if !is_mutable => vec![Value::new_computed("\"xyzzy\".as_ref()")],
            _ => {
                let values = self.list_inner_values(Some(to), depth);
                values.filter_map(|value| borrow(value, ["&", ""], ["Box::leak(Box::new(", "))"])).collect()
            }
        }
    }

    /// One element for a collection. The second value is preferred, because the first is often zero.
    fn choose_element_value(&self, ty: &Ty, depth: usize) -> Option<Value> {
        self.list_inner_values(Some(ty), depth).take(2).last().filter(|value| !value.is_guess)
    }

    fn list_iterator_values(&self, bounds: &[TypePath], depth: usize) -> Vec<Value> {
        let is_iterator = |bound: &&TypePath| {
            matches!(bound.get_name(), "Iterator" | "IntoIterator" | "DoubleEndedIterator" | "ExactSizeIterator")
        };
        let Some(item) = bounds.iter().find(is_iterator).and_then(|bound| bound.arguments.first()) else {
            return Vec::new();
        };
        if matches!(item, Ty::Bounded(Abstraction::Impl, _)) {
            return Vec::new();
        }
        let once = self
            .choose_element_value(item, depth)
            .map(|value| value.wrap_in_call(&format!("{}::iter::once(", self.get_standard_crate()), ")"));
        std::iter::once(Value::new_computed(format!("{}::iter::empty()", self.get_standard_crate())))
            .chain(once)
            .collect()
    }

    fn list_declared_type_values(
        &self,
        declaration: &Declaration,
        resolved: &Resolved<'_>,
        depth: usize,
    ) -> Vec<Value> {
        match (&declaration.kind, self.catalog.format_type_path(resolved, self.file)) {
            (DeclarationKind::UnitStruct, Some(path)) => return vec![Value::new_constant(path)],
            (DeclarationKind::Enum(variants), Some(path)) if !variants.is_empty() => {
                let values = variants.iter().map(|variant| Value::new_constant(format!("{path}::{variant}")));
                return values.take(MAX_INNER_VALUES).collect();
            }
            (_, Some(path))
                if !self.catalog.implements_trait(declaration, "Default")
                    && self.catalog.implements_trait(declaration, PLAIN_NEW) =>
            {
                return vec![Value::new_computed(path + "::new()")];
            }
            _ => {}
        }
        // A derived `Default` requires `Default` of every type argument.
        let is_derived = declaration.derives.iter().any(|derived| derived == "Default");
        let lacks_values = |argument| self.list_inner_values(Some(argument), depth).next().is_none();
        let has_default = self.catalog.implements_trait(declaration, "Default");
        Vec::from_iter(
            (has_default && !(is_derived && resolved.get_arguments().iter().any(lacks_values)))
                .then(Value::new_default),
        )
    }

    fn list_scalar_values(&self, resolved: &Resolved<'_>) -> Option<Vec<Value>> {
        let constants = |codes: &[&str]| codes.iter().copied().map(Value::new_constant).collect();
        let spelling = || self.catalog.format_type_path(resolved, self.file);
        Some(match resolved.name.as_str() {
            "bool" => constants(&["true", "false"]),
            "char" => constants(&["'\\0'", "'x'"]),
            "f32" | "f64" => constants(&["0.0", "1.0", "-1.0"]),
            name if is_unsigned(name) => constants(&["0", "1"]),
            name if is_signed(name) => constants(&["0", "1", "-1"]),
            name if name.starts_with("NonZero") => {
                Vec::from_iter(spelling().map(|path| Value::new_constant(path + "::MAX")))
            }
            "String" => {
                let empty = spelling().map_or_else(Value::new_default, |path| Value::new_constant(path + "::new()"));
                vec![empty, Value::new_computed("\"xyzzy\".into()")]
            }
            "PathBuf" | "OsString" | "Utf8PathBuf" => {
                vec![Value::new_default(), Value::new_computed("\"xyzzy\".into()")]
            }
            "Duration" if matches!(resolved.origin, Origin::Standard(_)) => {
                let seconds = |count| {
                    Value::new_constant(format!("{}::time::Duration::from_secs({count})", self.get_standard_crate()))
                };
                vec![seconds(0), seconds(1)]
            }
            "Ordering" if matches!(&resolved.origin, Origin::Standard(module) if module == "atomic") => Vec::new(),
            "Ordering" => {
                let path = spelling().unwrap_or_else(|| format!("{}::cmp::Ordering", self.get_standard_crate()));
                ["Equal", "Less", "Greater"].map(|variant| Value::new_constant(format!("{path}::{variant}"))).into()
            }
            "ExitCode" => ["SUCCESS", "FAILURE"]
                .map(|code| Value::new_constant(format!("::std::process::ExitCode::{code}")))
                .into(),
            _ => return None,
        })
    }

    fn list_library_type_values(&self, resolved: &Resolved<'_>, depth: usize) -> Vec<Value> {
        let (first, path) = (resolved.get_arguments().first(), self.catalog.format_type_path(resolved, self.file));
        let inner = || self.list_inner_values(first, depth);
        let collected = |element: Option<Value>| {
            let one = element
                .map(|value| value.wrap_in_call(&format!("{}::iter::once(", self.get_standard_crate()), ").collect()"));
            std::iter::once(Value::new_default()).chain(one).collect()
        };
        match resolved.name.as_str() {
            "Option" => {
                let some = inner().map(|value| value.wrap_in("Some(", ")"));
                std::iter::once(Value::new_constant("None")).chain(some).collect()
            }
            "Result" => self.list_result_values(resolved, depth),
            "Poll" => inner()
                .map(|value| value.wrap_in(&format!("{}::task::Poll::Ready(", self.get_standard_crate()), ")"))
                .collect(),
            "Vec" if self.has_std => {
                let one = first
                    .and_then(|of| self.choose_element_value(of, depth))
                    .map(|value| value.wrap_in_call("vec![", "]"));
                std::iter::once(Value::new_computed("vec![]")).chain(one).collect()
            }
            "Vec" | "VecDeque" | "LinkedList" | "BinaryHeap" | "HashSet" | "BTreeSet" | "IndexSet" => {
                collected(first.and_then(|of| self.choose_element_value(of, depth)))
            }
            "HashMap" | "BTreeMap" | "IndexMap" => collected(
                resolved
                    .get_arguments()
                    .get(..2)
                    .and_then(|pair| self.choose_element_value(&Ty::Tuple(pair.into()), depth)),
            ),
            "Box" | "Rc" | "Arc" | "Cow" | "Cell" | "RefCell" | "Mutex" | "RwLock" | "Wrapping" | "Reverse" => {
                first.map(|to| self.list_container_values(&resolved.name, path, to, depth)).unwrap_or_default()
            }
            "Range" => {
                let is_integer =
                    first.is_some_and(|of| self.list_inner_values(Some(of), depth).any(|value| value.code == "0"));
                if is_integer { vec![Value::new_constant("0..0"), Value::new_constant("0..1")] } else { Vec::new() }
            }
            "PhantomData" | "Weak" | "CString" | "RandomState" | "DefaultHasher" | "OnceLock" | "OnceCell" => {
                vec![Value::new_default()]
            }
            "Iter" | "IterMut" | "IntoIter" | "Keys" | "Values" | "ValuesMut" if iterates_collection(resolved) => {
                vec![Value::new_default()]
            }
            name if name.starts_with("Atomic") => vec![Value::new_default()],
            name if name.ends_with("Result") && !matches!(resolved.origin, Origin::Standard(_)) => {
                vec![Value::new_guess().wrap_in("Ok(", ")")]
            }
            _ if matches!(resolved.origin, Origin::Standard(_)) => Vec::new(),
            // In old editions, these are trait objects without their `dyn`.
            "Fn" | "FnMut" | "FnOnce" => Vec::new(),
            // Types that rarely implement `Default`.
            name if ["Error", "Guard", "Future", "Iter", "Sender", "Receiver"]
                .iter()
                .any(|end| name.ends_with(end)) =>
            {
                Vec::new()
            }
            _ => vec![Value::new_guess()],
        }
    }

    fn list_container_values(&self, name: &str, path: Option<String>, to: &Ty, depth: usize) -> Vec<Value> {
        let content = self.catalog.resolve_type(to);
        let values = match &content.ty {
            Ty::Slice(_) => return vec![Value::new_default()],
            _ if content.name == "str" => {
                return vec![Value::new_computed("\"\".into()"), Value::new_computed("\"xyzzy\".into()")];
            }
            Ty::Bounded(Abstraction::Dyn, bounds) if bounds.iter().any(|bound| bound.get_name() == "Error") => {
                return Vec::from_iter((name == "Box").then(|| Value::new_computed("\"xyzzy\".into()")));
            }
            Ty::Bounded(Abstraction::Dyn, bounds) => self.list_iterator_values(bounds, depth),
            _ => self.list_inner_values(Some(to), depth).collect(),
        };
        let constructor = match (name, path) {
            (_, None) => return Vec::new(),
            ("Cow", Some(path)) => path + "::Owned(",
            ("Wrapping" | "Reverse", Some(path)) => path + "(",
            (_, Some(path)) => path + "::new(",
        };
        values.into_iter().map(|value| value.wrap_in_call(&constructor, ")")).collect()
    }

    fn list_result_values(&self, resolved: &Resolved<'_>, depth: usize) -> Vec<Value> {
        let is_from =
            |resolved: &Resolved<'_>, name| matches!(&resolved.origin, Origin::Standard(module) if module == name);
        let [ok, rest @ ..] = resolved.get_arguments() else {
            let is_fmt = is_from(resolved, "fmt");
            return vec![Value { is_guess: !is_fmt, ..Value::new_default().wrap_in("Ok(", ")") }];
        };
        let error = self.catalog.resolve_type(rest.first().unwrap_or(&Ty::Unknown));
        let is_fixed = is_from(resolved, "io") || is_from(&error, "io");
        let declared_error = match is_fixed {
            true => self.has_std.then(|| Value::new_computed("::std::io::ErrorKind::Other.into()")),
            false => self.list_inner_values(Some(&error.ty), depth).find(|value| !value.is_guess),
        };
        let errors = declared_error.into_iter().chain(self.errors.iter().map(Value::new_computed));
        let oks = self.list_inner_values(Some(ok), depth).map(|value| value.wrap_in("Ok(", ")"));
        oks.chain(errors.map(|value| value.wrap_in("Err(", ")"))).collect()
    }
}

/// The iterators of the standard collections implement `Default`.
fn iterates_collection(resolved: &Resolved<'_>) -> bool {
    let modules = ["slice", "vec", "vec_deque", "hash_map", "hash_set", "btree_map", "btree_set"];
    matches!(&resolved.origin, Origin::Standard(module) if modules.contains(&module.as_str()))
}
