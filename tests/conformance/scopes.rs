//! Who owns each result, and when its memory is used again.

use streamplan::{Backend, Inputs, OwnedTensor, Runtime, Scope, Target, Tensor};

use crate::{
    builder,
    mix::{self, X, chain, chain_result},
    options,
};

fn runtime(target: Target) -> Runtime {
    let plan = chain(&[Backend::Gpu, Backend::Gpu]).compile(&options()).unwrap();
    mix::bind(builder(&plan, target)).build().unwrap()
}

fn result<'s>(runtime: &mut Runtime, scope: &'s Scope, iteration: u64) -> Tensor<'s> {
    runtime.run(mix::inputs(iteration)).unwrap().take(scope, "b").unwrap()
}

fn address(tensor: &Tensor) -> u64 {
    tensor.device_address().unwrap_or_else(|| tensor.as_slice::<i32>().unwrap().as_ptr() as u64)
}

fn in_use(runtime: &Runtime) -> u64 {
    runtime.stats().allocated_bytes - runtime.stats().spare_bytes
}

fn a_result_is_created_in_the_named_scope_without_a_copy(target: Target) {
    let (mut runtime, scope, other) = (runtime(target), Scope::new(), Scope::new());
    let mut outputs = runtime.run(mix::inputs(0)).unwrap();
    let written = address(&outputs.get("b").unwrap());
    let tensor = outputs.take(&scope, "b").unwrap();
    assert!(outputs.take(&other, "b").unwrap_err().to_string().contains("taken already"));
    drop(outputs);
    assert_eq!((address(&tensor), scope.len(), other.len()), (written, 1, 0));
    assert!(scope.owns(&tensor) && !other.owns(&tensor));
    assert_eq!(tensor.to_vec::<i32>().unwrap(), chain_result(2, 0));
}

fn slices_go_to_the_target_or_else_the_sources_scope(target: Target) {
    let (mut runtime, outer) = (runtime(target), Scope::new());
    let inner = outer.child();
    let tensor = result(&mut runtime, &inner, 0);
    let (own, row) = (tensor.slice(4..).unwrap(), tensor.index(7).unwrap());
    let (kept, kept_row) =
        (tensor.slice_in(&outer, 2..5).unwrap(), own.index_in(&outer, 1).unwrap());
    assert!(inner.owns(&own) && inner.owns(&row) && outer.owns(&kept) && outer.owns(&kept_row));
    assert_eq!((inner.len(), outer.len(), address(&kept)), (3, 2, address(&tensor) + 8));
    assert_eq!((row.shape(), own.shape()), (&[][..], &[X - 4][..]));
    assert!(
        tensor.slice(..=X).is_err() && tensor.index(usize::MAX).is_err() && row.index(0).is_err()
    );
    inner.close();
    (1..5).for_each(|iteration| drop(runtime.run(mix::inputs(iteration)).unwrap()));
    assert_eq!(kept.to_vec::<i32>().unwrap(), chain_result(2, 0)[2..5]);
    assert_eq!(kept_row.to_vec::<i32>().unwrap(), [chain_result(2, 0)[5]]);
}

fn a_lent_tensor_goes_back_to_its_own_owner(target: Target) {
    let (mut runtime, owner, stranger) = (runtime(target), Scope::new(), Scope::new());
    let tensor = result(&mut runtime, &owner, 0);
    let borrower = stranger.child();
    let loan = tensor.lend(&borrower);
    assert!(borrower.owns(&loan.slice(..2).unwrap()) && !borrower.owns(&loan));
    let second = Scope::new();
    loan.lend(&second).free();
    second.close();
    borrower.close();
    assert_eq!((owner.owns(&tensor), owner.len(), stranger.len()), (true, 1, 0));
    runtime.run(mix::inputs(1)).unwrap();
    assert_eq!(tensor.to_vec::<i32>().unwrap(), chain_result(2, 0));
    let moved = tensor.move_to(&stranger);
    assert_eq!((stranger.owns(&moved), owner.len(), stranger.len()), (true, 0, 1));
}

fn closing_frees_and_recycled_scopes_allocate_nothing(target: Target) {
    let mut runtime = runtime(target);
    let (idle, mut allocations) = (in_use(&runtime), Vec::new());
    for _ in 0..4 {
        let scope = Scope::new();
        let kept: Vec<_> =
            (0..20).map(|iteration| result(&mut runtime, &scope, iteration)).collect();
        assert_eq!(in_use(&runtime), idle + 20 * 256);
        for (iteration, tensor) in (0..).zip(kept) {
            assert_eq!(tensor.to_vec::<i32>().unwrap(), chain_result(2, iteration));
        }
        scope.close();
        assert_eq!(in_use(&runtime), idle);
        allocations.push(runtime.stats().allocations);
    }
    assert_eq!(allocations, [allocations[0]; 4]);
    runtime.trim();
    assert_eq!(runtime.stats().allocated_bytes, idle);
}

fn an_input_outlives_its_scope_and_a_result_its_runtime(target: Target) {
    let (mut runtime, results, short) = (runtime(target), Scope::new(), Scope::new());
    let first = result(&mut runtime, &short, 3);
    runtime.submit(Inputs::new().tensor("x", &first)).unwrap();
    short.close();
    let second = runtime.receive().unwrap().unwrap().take(&results, "b").unwrap();
    let uploaded = runtime.upload(&results, &results.tensor(&[X], &mix::x(9)).unwrap()).unwrap();
    let third = runtime.run(Inputs::new().tensor("x", &uploaded)).unwrap();
    drop(runtime);
    assert_eq!(second.to_vec::<i32>().unwrap(), chain_result(4, 3));
    assert_eq!(third.get("b").unwrap().to_vec::<i32>().unwrap(), chain_result(2, 9));
}

fn an_owned_tensor_feeds_iterations_and_outlives_its_runtime(target: Target) {
    let mut runtime = runtime(target);
    let x = OwnedTensor::new(&[X], &mix::x(3)).unwrap();
    assert_eq!(x.as_slice::<i32>().unwrap(), mix::x(3));
    assert!(x.to_vec::<f32>().is_err() && OwnedTensor::new(&[2], &[1]).is_err());

    let mut outputs = runtime.run(Inputs::new().owned("x", &x)).unwrap();
    let written = address(&outputs.get("b").unwrap());
    let first = outputs.take_owned("b").unwrap();
    assert!(outputs.take_owned("b").unwrap_err().to_string().contains("taken already"));
    assert_eq!(address(&first.lend(&Scope::new())), written);
    assert_eq!((first.dtype(), first.shape()), (streamplan::DType::I32, &[X][..]));
    assert_eq!(first.as_slice::<i32>().is_ok(), target == Target::Cpu);

    let second = runtime.run(Inputs::new().owned("x", &first)).unwrap().take_owned("b").unwrap();
    drop(runtime);
    let read = std::thread::scope(|threads| threads.spawn(|| second.to_vec::<i32>()).join());
    assert_eq!(read.unwrap().unwrap(), chain_result(4, 3));
    std::thread::spawn(move || drop(first)).join().unwrap();
}

fn the_last_clone_of_an_owned_tensor_frees_it(target: Target) {
    let (mut runtime, scope) = (runtime(target), Scope::new());
    let idle = in_use(&runtime);
    let rows = OwnedTensor::from(&result(&mut runtime, &scope, 0).slice(2..5).unwrap());
    scope.close();
    let clone = rows.clone();
    drop(rows);
    // A later result would take the memory if it were free.
    runtime.run(mix::inputs(1)).unwrap();
    assert_eq!(clone.to_vec::<i32>().unwrap(), chain_result(2, 0)[2..5]);
    assert!(in_use(&runtime) > idle);
    drop(clone);
    assert_eq!(in_use(&runtime), idle);
}

conformance![
    an_owned_tensor_feeds_iterations_and_outlives_its_runtime,
    the_last_clone_of_an_owned_tensor_frees_it,
    a_result_is_created_in_the_named_scope_without_a_copy,
    slices_go_to_the_target_or_else_the_sources_scope,
    a_lent_tensor_goes_back_to_its_own_owner,
    closing_frees_and_recycled_scopes_allocate_nothing,
    an_input_outlives_its_scope_and_a_result_its_runtime,
];
