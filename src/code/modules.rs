//! Finds the files that an import names, by each language's rules and with no build tool.

use super::Language;
use super::facts::Import;
use super::snapshot::{File, Snapshot, folder_of, folders_above};
use crate::mounts::normalise;

const SCRIPT_ENDINGS: [&str; 12] = [
    "",
    ".ts",
    ".tsx",
    ".js",
    ".jsx",
    ".mts",
    ".mjs",
    ".cjs",
    ".d.ts",
    "/index.ts",
    "/index.tsx",
    "/index.js",
];

impl Snapshot {
    /// For each import of the file: the files that it leads to, in order. None for one from outside.
    pub(super) fn targets(&self, file: u32) -> &[Vec<u32>] {
        let file = self.file(file);
        file.targets
            .get_or_init(|| file.facts.imports.iter().map(|import| self.locate(file, import)).collect())
    }

    fn locate(&self, file: &File, import: &Import) -> Vec<u32> {
        let Import { module, name, .. } = import;
        let one = match file.language {
            Language::Go | Language::Java | Language::CSharp if module == "." => {
                return self.in_folder(file.folder(), file.language);
            }
            Language::Go => return self.go_package(module),
            Language::Java | Language::CSharp => return self.namespace(module, name),
            Language::Rust => self.rust_module(file, &format!("{module}::{name}")).map(|(file, _)| file),
            Language::Python => {
                let separator = if module.ends_with('.') { "" } else { "." };
                let submodule = self.python_module(file, &format!("{module}{separator}{name}"));
                submodule.or_else(|| self.python_module(file, module))
            }
            Language::Markdown => folders_above(&file.path)
                .find_map(|folder| self.file_at(&normalise(&format!("{folder}/{module}")))),
            _ => self.script_module(file, module),
        };
        one.into_iter().collect()
    }

    fn first_of(&self, stem: &str, endings: &[&str]) -> Option<u32> {
        endings.iter().find_map(|ending| self.file_at(&format!("{stem}{ending}")))
    }

    fn in_folder(&self, folder: &str, language: Language) -> Vec<u32> {
        let is_member = |file: &File| file.language == language && file.folder().len() == folder.len();
        self.under(folder).filter(|file| is_member(self.file(*file))).collect()
    }

    /// The folder of the package whose name `module` starts with, and the rest.
    fn in_package<'a>(&self, module: &'a str) -> Option<(&str, &'a str)> {
        let mut names = [module].into_iter().chain(folders_above(module));
        names.find_map(|name| Some((self.package_folders.get(name)?.as_str(), &module[name.len()..])))
    }

    fn script_module(&self, file: &File, module: &str) -> Option<u32> {
        let at = |path: String| {
            let path = normalise(&path);
            // TypeScript is imported by the name that it is compiled to.
            let compiled = [".js", ".jsx", ".mjs"].iter().find_map(|ending| path.strip_suffix(ending));
            self.first_of(&path, &SCRIPT_ENDINGS).or_else(|| self.first_of(compiled?, &SCRIPT_ENDINGS))
        };
        if module.starts_with('.') {
            return at(format!("{}/{module}", file.folder()));
        }
        let aliased =
            module.strip_prefix("@/").or(module.strip_prefix("~/")).map(|rest| (file.package(), rest));
        let (folder, rest) = aliased.or_else(|| self.in_package(module))?;
        at(format!("{folder}/src/{rest}")).or_else(|| at(format!("{folder}/{rest}")))
    }

    fn python_module(&self, file: &File, module: &str) -> Option<u32> {
        let path = module.trim_start_matches('.').replace('.', "/");
        let at = |folder: &str| {
            self.first_of(format!("{folder}/{path}").trim_end_matches('/'), &["/__init__.py", ".py", ".pyi"])
        };
        match module.len() - path.len() {
            0 => folders_above(&file.path)
                .find_map(|folder| at(folder).or_else(|| at(&format!("{folder}/src")))),
            dots => at(folders_above(&file.path).nth(dots - 1)?),
        }
    }

    fn go_package(&self, module: &str) -> Vec<u32> {
        let found = self.in_package(module);
        found
            .map(|(folder, rest)| self.in_folder(&format!("{folder}{rest}"), Language::Go))
            .unwrap_or_default()
    }

    fn namespace(&self, module: &str, name: &str) -> Vec<u32> {
        let defining = |namespace: &str, name: &str| -> Vec<u32> {
            let definitions = self.definitions("", name);
            let defines = |file: &u32| definitions.binary_search_by_key(file, |id| id.file).is_ok();
            self.in_namespace(namespace).iter().copied().filter(|file| name == "*" || defines(file)).collect()
        };
        match (defining(module, name), module.rsplit_once('.')) {
            // A static import names a type where others name a package.
            (files, Some((namespace, holder))) if files.is_empty() => defining(namespace, holder),
            (files, _) => files,
        }
    }

    /// The file of the deepest module on a path, and the number of names left after it.
    pub(super) fn rust_module(&self, file: &File, path: &str) -> Option<(u32, usize)> {
        let module_in = |folder: &str| self.first_of(folder, &[".rs", "/mod.rs", "/lib.rs", "/main.rs"]);
        let stem = file.path.strip_suffix(".rs")?;
        let is_root = ["/mod", "/lib", "/main"].iter().any(|name| stem.ends_with(name));
        let own = if is_root { file.folder() } else { stem };
        let mut names = path.split("::").filter(|name| !name.is_empty()).peekable();
        let mut folder: String = match *names.peek()? {
            "self" | "super" => own.into(),
            "crate" => {
                names.next();
                let is_crate = |folder: &&str| self.first_of(folder, &["/lib.rs", "/main.rs"]).is_some();
                folders_above(&file.path).find(is_crate).unwrap_or(file.folder()).into()
            }
            first if module_in(&format!("{own}/{first}")).is_some() => own.into(),
            first => format!("{}/src", self.package_folders.get(names.next().unwrap_or(first))?),
        };
        while let Some(&name) = names.peek() {
            folder = match name {
                "self" => folder,
                "super" => folder_of(&folder).into(),
                _ if module_in(&format!("{folder}/{name}")).is_some() => format!("{folder}/{name}"),
                _ => break,
            };
            names.next();
        }
        Some((module_in(&folder)?, names.count()))
    }
}
